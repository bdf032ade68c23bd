using System.Globalization;
using System.Text;
using HarakaMQ.Broker.Cluster;

namespace HarakaMQ.Broker.Management;

/// <summary>Writes Prometheus's text format. Clients choose queue names, so only a few queues get series of their own.</summary>
internal static class PrometheusText
{
    public const string ContentType = "text/plain; version=0.0.4; charset=utf-8";

    /// <summary>The queues to pass to <see cref="Write"/>.</summary>
    public static readonly PageQuery Fullest = new("", "backlog", Reverse: false, Offset: 0, Limit: 20);

    public static string Write(Overview overview, QueueRow[] fullest)
    {
        var text = new StringBuilder();
        foreach (Figure figure in Figure.All)
        {
            Head(figure.Series, figure.Help, figure.IsCounter ? "counter" : "gauge");
            text.Append(CultureInfo.InvariantCulture, $"{figure.Series} {figure.Read(overview)}\n");
        }

        Members("up", "1 if the member answers this broker.", member => member.State == MemberStatus.Down ? 0 : 1);
        Members("master", "1 for the master.", member => member.State == MemberStatus.Master ? 1 : 0);
        Members("lag_cuts", "Committed cuts that the member has yet to apply.", member => member.Lag);
        Members("clock_offset_seconds", "How far the member's date is ahead of the master's.", member => member.ClockOffsetMs / 1000);

        // A transient queue has a new name each time, and each name would be a series for ever.
        QueueRow[] queues = [.. fullest
            .Where(queue => queue is { Durable: true, Kind: not "history" } && queue.Ready + queue.Unacked > 0)
            .DistinctBy(queue => queue.Name)];
        Queues("ready", "Messages that wait, for the fullest queues.", queue => queue.Ready);
        Queues("unacked", "Messages that consumers hold, for the fullest queues.", queue => queue.Unacked);
        Queues("oldest_age_seconds", "The age of the oldest message, for the fullest queues.", queue => queue.OldestSeconds);
        return text.ToString();

        void Head(string series, string help, string type) =>
            text.Append(CultureInfo.InvariantCulture, $"# HELP {series} {help}\n# TYPE {series} {type}\n");

        void Members(string name, string help, Func<MemberRow, double?> read) =>
            Labelled("member", name, help, overview.Members.DistinctBy(it => it.Name).Select(it => (it.Name, read(it))));

        void Queues(string name, string help, Func<QueueRow, double?> read) =>
            Labelled("queue", name, help, queues.Select(queue => (queue.Name, read(queue))));

        void Labelled(string label, string name, string help, IEnumerable<(string Owner, double? Value)> samples)
        {
            Head($"haraka_{label}_{name}", help, "gauge");
            foreach ((string owner, double? value) in samples.Where(sample => sample.Value is not null))
                text.Append(CultureInfo.InvariantCulture, $"haraka_{label}_{name}{{{label}=\"{Escape(owner)}\"}} {value}\n");
        }
    }

    private static string Escape(string label) => label.Replace("\\", "\\\\").Replace("\"", "\\\"").Replace("\n", "\\n");
}
