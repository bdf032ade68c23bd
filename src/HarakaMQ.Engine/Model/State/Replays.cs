using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Engine.Model.State;

/// <summary>A subscription that is being given a history.</summary>
internal sealed class Replay(SmartQueue queue)
{
    public SmartQueue Queue => queue;

    public long NextSpan { get; set; }

    /// <summary>Where the history ended at this replay's last turn.</summary>
    public long EndSeen { get; set; }

    /// <summary>The date before which messages are passed over. Zero once one was not, so that no wrong date can make a gap.</summary>
    public long Since { get; set; }
}

/// <summary>
/// Copies a history's references into subscriptions, a turn at a time and whether or not they are read. Each is bound to live messages
/// in the step in which it reaches the end, so it has no gap and no repeat.
/// </summary>
internal sealed class Replays(History history, QueueContext context)
{
    public const int MaxCount = 4096;

    // A span costs one step, and one that must be read costs more. Members must agree on these.
    private const int StepsPerTurn = 4096;
    private const int BytesPerStep = 256;
    private const int StepsPerRead = 8;
    private const long PauseMicroseconds = 5000;

    private readonly SpanBuilder _builder = new();
    private readonly List<bool> _matches = [];

    // The turn in hand, so that a wait for the disk changes nothing. Its page is kept, since loading a record may evict it.
    private int? _stepsLeft;
    private (long MustReach, TopicTrie<bool>? Filter)? _current;
    private (long FirstSpan, MessageSpan[] Spans)? _page;

    /// <summary>The first has the next turn.</summary>
    public List<Replay> All { get; } = [];

    public long PausedUntil { get; set; }

    /// <summary>Takes a turn, if one is due. False if it waits for disk.</summary>
    public bool TryAdvance(BrokerState state, IMessageSource messages)
    {
        if (All.Count == 0 || state.Time <= PausedUntil)
            return true;

        for (_stepsLeft ??= StepsPerTurn; All.Count > 0 && (_stepsLeft > 0 || _current is not null); _stepsLeft--)
        {
            Replay replay = All[0];
            if (!TryCopy(replay, state.Time, messages))
                return false;

            All.RemoveAt(0);
            if (replay.NextSpan < history.EndSpan)
                All.Add(replay);
            else
                state.EndReplay(replay.Queue);
            state.ScheduleDispatch(replay.Queue);
        }

        PausedUntil = _stepsLeft > 0 ? PausedUntil : state.Time + PauseMicroseconds;
        (_stepsLeft, _page) = (null, null);
        return true;
    }

    private bool TryCopy(Replay replay, long time, IMessageSource messages)
    {
        // Twice what has been added since its last turn, so that it catches up at any rate of publishing.
        replay.NextSpan = Math.Max(replay.NextSpan, history.FirstSpan);
        (long mustReach, TopicTrie<bool>? filter) =
            _current ??= (replay.NextSpan + (2 * (history.EndSpan - replay.EndSeen)), MakeFilter(replay.Queue.Filter!));

        for (; replay.NextSpan < history.EndSpan && (_stepsLeft > 0 || replay.NextSpan < mustReach); _stepsLeft--)
        {
            int index = history.FindPage(replay.NextSpan);
            HistoryPage page = history.PageAt(index);
            bool isWanted = page.LatestDate >= replay.Since;
            if (isWanted && !TryLoad(index))
                return false;

            // A repair may have shortened the page.
            if (!isWanted || replay.NextSpan - page.FirstSpan >= _page!.Value.Spans.Length)
                replay.NextSpan = index < history.Pages.Count ? history.PageAt(index + 1).FirstSpan : history.EndSpan;
            else if (TryCopy(replay, _page.Value.Spans[replay.NextSpan - page.FirstSpan], filter, time, messages))
                replay.NextSpan++;
            else
                return false;
        }

        replay.EndSeen = history.EndSpan;
        _current = null;
        return true;
    }

    private TopicTrie<bool>? MakeFilter(string filter)
    {
        if (Rights.Covers(filter, history.Queue.Filter))
            return null;

        var trie = new TopicTrie<bool>();
        trie.Add(filter, true);
        return trie;
    }

    private bool TryLoad(int index)
    {
        long firstSpan = history.PageAt(index).FirstSpan;
        Backlog backlog = history.Queue.Backlog;
        if (_page?.FirstSpan == firstSpan)
            return true;

        SpanList? stored = null;
        if (index < history.Pages.Count && !context.Pages.TryPeek(backlog.Pages[index], waiter: null, out stored))
            return false;

        _page = (firstSpan, [.. stored?.Items() ?? backlog.Tail]);
        return true;
    }

    private bool TryCopy(Replay replay, MessageSpan span, TopicTrie<bool>? filter, long time, IMessageSource messages)
    {
        // Compaction may have dropped the record of what has expired.
        if (span.IsExpired(time))
            return true;

        if (filter is not null || replay.Since != 0)
        {
            if (!messages.TryRead(span, out ReadOnlySpan<byte> series, out LogRecord record))
                return false;

            _stepsLeft -= StepsPerRead + (span.Bytes / BytesPerStep);
            if (record.DateOrStamp < replay.Since)
                return true;

            replay.Since = 0;
            span = filter is null ? span : Select(span, series, filter);
        }

        if (span.Count > 0)
            replay.Queue.Enqueue(span, time);
        context.ExtraSteps++;
        return true;
    }

    private MessageSpan Select(MessageSpan span, ReadOnlySpan<byte> series, TopicTrie<bool> filter)
    {
        for (var reader = new SeriesReader(span, series, context.Buffer); reader.TryRead(out MessageSpan part); context.ExtraSteps++)
        {
            filter.Match(reader.Topic, _matches);
            if (_matches.Count > 0)
                _builder.Add(reader.Cursor.Index, part);
            _matches.Clear();
        }

        return _builder.IsEmpty ? default : _builder.Take(span.Selection?.PublishedAt ?? 0);
    }
}
