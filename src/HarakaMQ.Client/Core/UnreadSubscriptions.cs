using HarakaMQ.Client.Events;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>Warns of durable subscriptions that earlier runs made and this one does not read, as after a change of filter.</summary>
internal sealed class UnreadSubscriptions(Queue<ClientEvent> events)
{
    // An app makes its subscriptions one after another, and the broker lists the unread ones at the first.
    private static readonly TimeSpan Grace = TimeSpan.FromSeconds(5);

    // The filters that this run has used. Null once it has warned, or had no need to.
    private HashSet<string>? _used = [];
    private UnreadList? _listed;
    private bool _hasNewUse;

    public Instant Deadline { get; private set; } = Instant.Never;

    /// <summary>Call for each filter that the app subscribes to or unsubscribes from.</summary>
    public void NoteUse(string filter)
    {
        _hasNewUse |= _used?.Add(filter) == true;
        if (_used?.Count > Limits.MaxSubscriptionsPerClient)
            _used = null;
    }

    public void Handle(UnreadList list) => _listed ??= list;

    public void Advance(Instant now)
    {
        if (_used is null || _listed is null)
            Deadline = Instant.Never;
        else if (_hasNewUse || Deadline == Instant.Never)
            (Deadline, _hasNewUse) = (now + Grace, false);
        else if (now >= Deadline)
            Warn();
    }

    public void Warn()
    {
        if (_used is not { } used || _listed is null)
            return;

        foreach ((string filter, long waiting) in _listed.Subscriptions.Where(it => !used.Contains(it.Filter)))
            events.Enqueue(new ClientEvent(ClientEventKind.Warning, Explanations.Unread(filter, waiting), WarningKind.SubscriptionUnread));
        _used = null;
        Deadline = Instant.Never;
    }
}
