using System.CommandLine;
using HarakaMQ.Cli.Services;
using HarakaMQ.Cli.Settings;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka broker</c></summary>
internal static class BrokerCommand
{
    public static Command Create()
    {
        var config = new Option<string?>("--config") { Description = "A JSON file of settings.", HelpName = "FILE" };
        var listen = new Option<string?>("--listen")
        {
            Description = "The UDP address. The default is localhost:11100.",
            HelpName = "ADDR:PORT",
        };
        var data = new Option<string?>("--data") { Description = "The folder for the log. The default is ./data.", HelpName = "DIR" };
        var secret = new Option<string?>("--secret") { Description = "The secret file. Clients then need keys.", HelpName = "FILE" };
        var http = new Option<string?>("--http")
        {
            Description = $"The TCP address of the dashboard and the metrics. The default is {SettingsBuilder.DefaultHttp}.",
            HelpName = "ADDR:PORT|off",
        };
        var command = new Command("broker", "Run a broker until SIGTERM or Ctrl+C.") { config, listen, data, secret, http };
        command.SetAction((parsed, stop) =>
        {
            var settings = new SettingsBuilder();
            if (parsed.GetValue(config) is { } path)
                SettingsFile.Apply(path, settings);
            settings.ApplyEnvironment(Environment.GetEnvironmentVariables(), Exit.Warn);
            foreach ((string key, Option<string?> flag) in new[] { ("Listen", listen), ("DataDirectory", data), ("SecretFile", secret),
                ("Http", http) })
            {
                if (parsed.GetValue(flag) is { } value)
                    settings.Set(key, value, source: $"the flag {flag.Name}");
            }

            return BrokerProcess.RunAsync(settings.Settings, stop);
        });
        return command;
    }
}
