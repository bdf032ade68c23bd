using HarakaMQ.Client.Exceptions;
using HarakaMQ.Primitives;

namespace HarakaMQ.Client.Hosting;

/// <summary>
/// Sends what other copies of a program left in their slots, one slot at a time, so that none waits for a copy that never comes.
/// </summary>
internal sealed class LeftoverSender
{
    private readonly TaskCompletionSource _stop = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public LeftoverSender(string[] slots, ConnectionFactory settings, HostAndPort[] brokers, Action<string> failed) =>
        Completion = slots.Length == 0 ? Task.CompletedTask : Task.Run(() => SendAllAsync(slots, settings, brokers, failed));

    public Task Completion { get; }

    public Task StopAsync()
    {
        _stop.TrySetResult();
        return Completion;
    }

    private async Task SendAllAsync(string[] slots, ConnectionFactory settings, HostAndPort[] brokers, Action<string> failed)
    {
        foreach (string slot in slots.TakeWhile(_ => !_stop.Task.IsCompleted))
        {
            try
            {
                if (OutboxFolder.TryOpenSlot(slot) is not { } folder)
                    continue;

                using var runtime = new ClientRuntime(folder, settings, brokers, report: _ => { });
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
