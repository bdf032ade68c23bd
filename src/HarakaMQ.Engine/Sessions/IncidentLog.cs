using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Logs incidents through a token bucket for each kind, so that a flood neither fills the log nor hides other kinds.</summary>
internal sealed class IncidentLog(Incidents incidents, ILogger logger)
{
    private const int BurstLines = 20;

    private static readonly TimeSpan LineInterval = TimeSpan.FromSeconds(30);

    // For each kind: when its bucket will be full again, and how much of its total the log has accounted for.
    private readonly (Instant FullAt, long Logged)[] _kinds = [.. Incidents.Kinds.Select(_ => (Instant.LongAgo, 0L))];

    public void Write(Instant now)
    {
        foreach (IncidentKind kind in Incidents.Kinds)
        {
            ref (Instant FullAt, long Logged) state = ref _kinds[(int)kind];
            List<Incident> held = incidents.Held(kind);
            int lines = 0;
            for (; lines < held.Count && TryTakeLine(ref state.FullAt, now); lines++)
            {
                Write(held[lines]);
                state.Logged += held[lines].Count;
            }

            // The summary rides on a line that names something, if there is one.
            long unlogged = incidents.TotalOf(kind) - state.Logged;
            if (unlogged > 0 && (lines > 0 || TryTakeLine(ref state.FullAt, now)))
            {
                logger.LogIncidentsOmitted(unlogged, kind.ToString());
                state.Logged += unlogged;
            }

            held.Clear();
        }
    }

    private static bool TryTakeLine(ref Instant fullAt, Instant now)
    {
        Instant after = Instant.Max(fullAt, now) + LineInterval;
        if (after - now > BurstLines * LineInterval)
            return false;

        fullAt = after;
        return true;
    }

    private void Write(Incident incident)
    {
        (IncidentKind kind, string subject, string cause, long count) = incident;
        switch (kind)
        {
            case IncidentKind.Refused:
                logger.LogCommandsRefused(count, subject, cause);
                break;
            case IncidentKind.KeyRejected:
                logger.LogKeyRejected(count, subject, cause);
                break;
            case IncidentKind.Blocked:
                logger.LogClientBlocked(subject, cause);
                break;
            case IncidentKind.Dropped:
                logger.LogMessagesDropped(count, subject, cause switch
                {
                    Death.Expired => "they expired",
                    Death.Rejected => "a consumer rejected them",
                    Death.MaxLength => "it was over its length limit",
                    Death.DeliveryLimit => "they were over its delivery limit",
                    _ => cause,
                });
                break;
            case IncidentKind.Deleted:
                logger.LogMessagesDeleted(count, subject, cause);
                break;
            case IncidentKind.Parked:
                logger.LogMessagesParked(count, subject, cause.Split('\r', '\n')[0]);
                break;
            case IncidentKind.Unrouted:
                logger.LogMessagesUnrouted(count, subject);
                break;
            case IncidentKind.Disconnected:
                logger.LogConnectionsEnded(count, subject, cause);
                break;
            case IncidentKind.Unbound:
                logger.LogBindingsRemoved(subject, count, cause);
                break;
        }
    }
}
