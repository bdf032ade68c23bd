using HarakaMQ.Client.Core;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Client.Runtime;

/// <summary>What came of other copies' outboxes. The worst of them counts.</summary>
internal enum Leftovers
{
    None,
    Sent,
    NotSent,
}

/// <summary>
/// Drains the outbox slots that ended copies of the program left, one at a time, since those copies may never start again.
/// </summary>
internal sealed class LeftoverSender
{
    private readonly TaskCompletionSource _stop = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly ConnectionSettings _settings;
    private readonly Action<WarningKind, string> _warn;

    public LeftoverSender(string[] slots, ConnectionSettings settings, Action<WarningKind, string> warn)
    {
        _settings = settings;
        _warn = warn;
        Completion = slots.Length == 0 ? Task.FromResult(Leftovers.None) : Task.Run(() => SendAllAsync(slots));
    }

    /// <summary>Ends when what other copies of the program left behind is confirmed, or has failed.</summary>
    public Task<Leftovers> Completion { get; }

    public Task StopAsync()
    {
        _stop.TrySetResult();
        return Completion;
    }

    private async Task<Leftovers> SendAllAsync(string[] slots)
    {
        List<Leftovers> outcomes = [Leftovers.None];
        foreach (string slot in slots.TakeWhile(_ => !_stop.Task.IsCompleted))
        {
            try
            {
                outcomes.Add(await SendAsync(slot).ConfigureAwait(false));
            }
            catch (RabbitMQClientException error)
            {
                _warn(WarningKind.LeftoversNotSent, $"What another copy of this program left in '{slot}' was not sent. {error.Message}");
                outcomes.Add(Leftovers.NotSent);
            }
        }

        return outcomes.Max();
    }

    private async Task<Leftovers> SendAsync(string slot)
    {
        if (OutboxFolder.TryOpenSlot(_settings, slot) is not { } folder)
            return Leftovers.None;

        if (folder.RepairNotice is { } repair)
            _warn(WarningKind.OutboxRepaired, repair);
        bool hasAny = folder.Outbox is not { IsEmpty: true, Discarded: 0 };
        using var runtime = new ClientRuntime(folder, _settings, happened =>
        {
            if (happened is { Kind: ClientEventKind.Warning, Warning: WarningKind.RefusedMessages })
                _warn(happened.Warning, $"In '{slot}': {happened.Text}");
        });
        Task first = await Task.WhenAny(runtime.AllConfirmedAsync(), _stop.Task).ConfigureAwait(false);
        await first.ConfigureAwait(false);
        return runtime.TakeUnreportedRefusal() is { } refusal ? throw new CommandRefusedException(refusal)
            : hasAny ? Leftovers.Sent
            : Leftovers.None;
    }
}
