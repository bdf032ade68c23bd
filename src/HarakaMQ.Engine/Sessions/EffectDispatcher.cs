using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Commands;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Passes the state machine's effects on to the sessions and operators that they concern.</summary>
internal sealed class EffectDispatcher(Journal journal, SessionRegistry sessions, OperatorRequests operators)
{
    public void Dispatch()
    {
        Effects effects = journal.Effects;
        EndSessions(effects);
        operators.HandleApplied(effects.Outcomes);
        foreach ((string client, ulong run) in effects.Handovers)
        {
            if (sessions.Find(client) is { } session && session.Request.Run == run)
                session.Client.AnnounceHandover();
        }

        foreach (ClientRecord client in effects.Clients)
        {
            // The session of a client that was forgotten must start over.
            if (journal.State.FindClient(client.Name) != client)
                sessions.Find(client.Name)?.End(reconnect: true);
            else
                sessions.Find(client.Name)?.HandleNews();
        }

        foreach (Assignment assignment in effects.Assignments)
            sessions.Find(assignment.Consumer.Client.Name)?.HandleAssigned(assignment);
        effects.Clear();
    }

    private void EndSessions(Effects effects)
    {
        if (effects.HaveKeysChanged)
            sessions.All.ToList().ForEach(session => session.HandleKeysChanged());
        foreach ((string client, LogPosition at) in effects.Fenced)
        {
            if (at.Origin != journal.Self || !journal.Pending.Break(client, at.Position) || sessions.Find(client) is not { } session)
                continue;

            // A throttled client must first read its results, or its next session would get no further.
            if (session.IsThrottled)
                session.HandleNews();
            else
                session.End(reconnect: true);
        }

        // The client must hear that its lease expired before it hears that its consumers are gone.
        foreach ((string client, ulong origin) in effects.ExpiredLeases)
        {
            if (origin != journal.Self)
                sessions.Find(client)?.End(reconnect: true);
        }

        foreach (string client in effects.SubscriptionsDeleted)
            sessions.Find(client)?.End(reconnect: true);
    }
}
