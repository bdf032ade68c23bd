using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Events;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Runtime;

/// <summary>
/// Tells the app of refusals and returns that no call or channel waits for: by one warning for all that came together, and by the next
/// wait for confirms. Used under the gate.
/// </summary>
internal sealed class UnclaimedResults(Outbox outbox, Action<ClientEvent> report)
{
    private Refusals _unwarned;
    private Refusals _unthrown;
    private long _returned;
    private string? _otherRefusal;

    public void Add(CommandResult result)
    {
        if (!result.Reply.IsRefusal)
        {
            _returned += result.Reply.Code == ReplyCode.NoRoute ? result.Count : 0;
            return;
        }

        _unwarned = _unwarned.With(result, outbox.Run);

        // An earlier run's subscriptions and declarations are made again by this one, or are no longer wanted.
        if (result.Run == outbox.Run || result.Stream == StreamKind.Publishes)
            _unthrown = _unthrown.With(result, outbox.Run);
    }

    /// <summary>Adds a refusal that is no command's.</summary>
    public void Add(string refusal) => Warn(_otherRefusal = refusal);

    public void AddAtMostOnce(Reply refusal)
    {
        var result = new CommandResult(StreamKind.Control, outbox.Run, Last: 0, Count: 1, refusal);
        (_unwarned, _unthrown) = (_unwarned.With(result, outbox.Run), _unthrown.With(result, outbox.Run));
    }

    public void WarnOfNew()
    {
        if (_unwarned.Count > 0)
            Warn(Describe(_unwarned));
        if (_returned > 0)
            Warn($"No queue took {_returned} mandatory message(s) of an earlier run.");
        _unwarned = default;
        _returned = 0;
    }

    public void Claim(Reply thrown) => _unthrown = _unthrown is { Count: 1 } && _unthrown.LastText == thrown.Text ? default : _unthrown;

    /// <summary>What was refused since the last call, or null.</summary>
    public string? TakeRefusal()
    {
        string? refusal = _unthrown.Count > 0 ? Describe(_unthrown) : _otherRefusal;
        _unthrown = default;
        _otherRefusal = null;
        return refusal;
    }

    private void Warn(string text) => report(new ClientEvent(ClientEventKind.Warning, text, WarningKind.CommandRefused));

    private string Describe(Refusals refusals) =>
        $"The broker refused {refusals.Count} command(s){(refusals.HasOwn ? "" : " of an earlier run")}: {refusals.LastText}"
        + (refusals.HasPublishes ? $" {Explanations.FateOfRefused(outbox)}" : "");

    private readonly record struct Refusals(long Count, string LastText, bool HasOwn, bool HasPublishes)
    {
        public Refusals With(CommandResult result, ulong ownRun) => new(
            Count + result.Count, result.Reply.Text, HasOwn || result.Run == ownRun, HasPublishes || result.Stream == StreamKind.Publishes);
    }
}
