using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Client.Runtime;

/// <summary>
/// Drains the outbox slots that ended copies of the program left, one at a time, since those copies may never start again.
/// </summary>
internal sealed class LeftoverSender
{
    private readonly TaskCompletionSource _stop = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public LeftoverSender(string[] slots, ConnectionSettings settings, Action<string> failed) =>
        Completion = slots.Length == 0 ? Task.CompletedTask : Task.Run(() => SendAllAsync(slots, settings, failed));

    public Task Completion { get; }

    public Task StopAsync()
    {
        _stop.TrySetResult();
        return Completion;
    }

    private async Task SendAllAsync(string[] slots, ConnectionSettings settings, Action<string> failed)
    {
        foreach (string slot in slots.TakeWhile(_ => !_stop.Task.IsCompleted))
        {
            try
            {
                if (OutboxFolder.TryOpenSlot(settings.Disk, slot) is not { } folder)
                    continue;

                using var runtime = new ClientRuntime(folder, settings, report: _ => { });
                Task first = await Task.WhenAny(runtime.AllConfirmedAsync(), _stop.Task).ConfigureAwait(false);
                await first.ConfigureAwait(false);
            }
            catch (RabbitMQClientException error)
            {
                failed($"What another copy of this program left in '{slot}' was not sent. {error.Message}");
            }
        }
    }
}
