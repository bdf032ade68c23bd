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
        Dictionary<string, Option<string?>> flags = new()
        {
            ["Listen"] = Flag("--listen", "ADDR:PORT", "The UDP address. The default is localhost:11100."),
            ["DataDirectory"] = Flag("--data", "DIR", "The folder for the log. The default is ./data."),
            ["SecretFile"] = Flag("--secret", "FILE", "The secret file. Clients then need keys, or for MQTT and AMQP, passwords."),
            ["Http"] = Flag(
                "--http", "ADDR:PORT|off",
                $"The TCP address of the dashboard and the metrics. The default is {SettingsBinder.DefaultHttp}."),
            ["Mqtt"] = Flag("--mqtt", "[ADDR:]PORT", "Serve MQTT there. A port alone is on loopback."),
            ["MqttTls"] = Flag("--mqtt-tls", "[ADDR:]PORT", "The same with TLS, which needs the setting Certificate."),
            ["Amqp"] = Flag("--amqp", "[ADDR:]PORT", "Serve AMQP 0-9-1 there, for RabbitMQ's clients."),
            ["AmqpTls"] = Flag("--amqp-tls", "[ADDR:]PORT", "The same with TLS."),
            ["WebSocket"] = Flag("--websocket", "[ADDR:]PORT", "Serve WebSocket there: MQTT at /mqtt, and native clients at /haraka."),
            ["WebSocketTls"] = Flag("--websocket-tls", "[ADDR:]PORT", "The same with TLS, which needs the setting Certificate."),
        };
        var command = new Command("broker", "Run a broker until SIGTERM or Ctrl+C.") { config };
        foreach (Option<string?> flag in flags.Values)
            command.Add(flag);
        command.SetAction((parsed, stop) => BrokerProcess.RunAsync(() => ReadSettings(parsed), stop));
        return command;

        BrokerSettings ReadSettings(ParseResult parsed) => SettingsBinder.Bind(
        [
            .. parsed.GetValue(config) is { } path ? SettingsFile.Read(HomePath.Resolve(path)) : [],
            .. Variables.Read(Exit.Warn),
            .. ReadFlags(parsed, flags),
        ]);
    }

    private static Option<string?> Flag(string name, string helpName, string description) =>
        new(name) { Description = description, HelpName = helpName };

    private static IEnumerable<Setting> ReadFlags(ParseResult parsed, Dictionary<string, Option<string?>> flagsByKey) =>
        new ConfigurationBuilder()
            .AddInMemoryCollection(flagsByKey.Select(flag => KeyValuePair.Create(flag.Key, parsed.GetValue(flag.Value))))
            .Build()
            .GetChildren()
            .Where(section => section.Value is not null)
            .Select(section => new Setting(section.Key, section, $"the flag {flagsByKey[section.Key].Name}"));
}
