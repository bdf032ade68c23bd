using Microsoft.Extensions.Logging;

namespace HarakaMQ.Cli.Services;

/// <summary>What started this process as a service, and wants to hear how it is doing.</summary>
internal interface IServiceManager
{
    /// <summary>Sends the log where this system's operators look for it.</summary>
    void AddLog(ILoggingBuilder logging);

    void ReportReady(string status);

    void ReportStopping();
}
