using System.CommandLine;
using System.Globalization;
using System.Text.Json;
using HarakaMQ.Client.Hosting;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka status</c></summary>
internal static class StatusCommand
{
    public static Command Create()
    {
        var asJson = new Option<bool>("--json") { Description = "Print JSON.", Arity = ArgumentArity.Zero };
        var command = new Command("status", "Show a broker's queues, disk and traffic.") { asJson };
        var client = new ClientOptions(command, "How long to wait for the answer. The default is 10.", TimeSpan.FromSeconds(10));
        command.SetAction(async (parsed, stop) =>
        {
            HostAndPort[] brokers = BrokerAddresses.Parse(client.Brokers(parsed), Limits.DefaultPort);
            string json = await StatusQuery.FetchJsonAsync(brokers, client.Timeout(parsed), stop);
            if (parsed.GetValue(asJson))
                Console.WriteLine(json);
            else
                Print(JsonElement.Parse(json));
            return Exit.Done;
        });
        return command;
    }

    private static void Print(JsonElement status)
    {
        (JsonElement disk, JsonElement datagrams) = (status.GetProperty("disk"), status.GetProperty("datagrams"));
        foreach (JsonElement member in status.GetProperty("members").EnumerateArray())
        {
            Console.WriteLine(
                $"Broker     {member.GetProperty("name")} at {member.GetProperty("address")} ({member.GetProperty("state")})");
        }

        Console.WriteLine($"Clients    {Number(status, "clients")} known, {Number(status, "sessions")} sessions");
        Console.WriteLine(
            $"Disk       {Mebibytes(disk, "usedBytes")} of {Mebibytes(disk, "maxBytes")}"
            + (disk.GetProperty("blocked").GetBoolean() ? ", publishes are waiting for room" : ""));
        Console.WriteLine(
            $"Datagrams  {Number(datagrams, "received")} received ({Number(datagrams, "dropped")} dropped as bad), "
            + $"{Number(datagrams, "sent")} sent");

        JsonElement queues = status.GetProperty("queues");
        Console.WriteLine(queues.GetArrayLength() == 0 ? "\nNo queues." : $"\n{"READY",12} {"UNACKED",8} {"CONSUMERS",10}  QUEUE");
        foreach (JsonElement queue in queues.EnumerateArray())
        {
            Console.WriteLine(
                $"{Number(queue, "ready"),12} {Number(queue, "unacked"),8} {Number(queue, "consumers"),10}  {queue.GetProperty("name")}");
        }

        if (status.GetProperty("queueCount").GetInt32() - queues.GetArrayLength() is > 0 and var more)
            Console.WriteLine($"and {more} more with fewer messages");
    }

    private static string Number(JsonElement parent, string name) =>
        parent.GetProperty(name).GetInt64().ToString("N0", CultureInfo.InvariantCulture);

    private static string Mebibytes(JsonElement parent, string name) =>
        (parent.GetProperty(name).GetInt64() / (1024.0 * 1024)).ToString("#,0.# MiB", CultureInfo.InvariantCulture);
}
