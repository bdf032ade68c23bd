using Microsoft.Extensions.Logging;

namespace HarakaMQ.Simulator.Machines;

/// <summary>Keeps a broker's log lines, each with the name of the method that wrote it.</summary>
internal sealed class EventLog : ILogger
{
    public List<(string? Name, string Text)> Lines { get; } = [];

    public int Count(string name) => Lines.Count(line => line.Name == name);

    public IDisposable? BeginScope<TState>(TState state)
        where TState : notnull => null;

    public bool IsEnabled(LogLevel logLevel) => true;

    public void Log<TState>(
        LogLevel logLevel, EventId eventId, TState state, Exception? exception, Func<TState, Exception?, string> formatter) =>
        Lines.Add((eventId.Name, formatter(state, exception)));
}
