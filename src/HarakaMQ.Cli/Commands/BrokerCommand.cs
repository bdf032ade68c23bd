using System.CommandLine;
using HarakaMQ.Broker;
using HarakaMQ.Cli.Errors;
using HarakaMQ.Cli.Hosting;
using HarakaMQ.Cli.Settings;
using HarakaMQ.Storage.Folders;
using Microsoft.Extensions.Configuration;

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
            Description = $"The TCP address of the dashboard and the metrics. The default is {SettingsBinder.DefaultHttp}.",
            HelpName = "ADDR:PORT|off",
        };
        var command = new Command("broker", "Run a broker until SIGTERM or Ctrl+C.") { config, listen, data, secret, http };
        command.SetAction((parsed, stop) => BrokerProcess.RunAsync(() => ReadSettings(parsed), stop));
        return command;

        BrokerSettings ReadSettings(ParseResult parsed) => SettingsBinder.Bind(
        [
            .. parsed.GetValue(config) is { } path ? SettingsFile.Read(HomePath.Resolve(path)) : [],
            .. Variables.Read(Exit.Warn),
            .. ReadFlags(parsed, new() { ["Listen"] = listen, ["DataDirectory"] = data, ["SecretFile"] = secret, ["Http"] = http }),
        ]);
    }

    private static IEnumerable<Setting> ReadFlags(ParseResult parsed, Dictionary<string, Option<string?>> flagsByKey) =>
        new ConfigurationBuilder()
            .AddInMemoryCollection(flagsByKey.Select(flag => KeyValuePair.Create(flag.Key, parsed.GetValue(flag.Value))))
            .Build()
            .GetChildren()
            .Where(section => section.Value is not null)
            .Select(section => new Setting(section.Key, section, $"the flag {flagsByKey[section.Key].Name}"));
}
