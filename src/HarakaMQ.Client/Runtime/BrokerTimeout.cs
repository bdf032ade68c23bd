using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Runtime;

/// <summary>Bounds a wait by the broker's silence and not by its length: a slow link or a full broker is no reason to give up.</summary>
/// <param name="core">Read under the gate.</param>
/// <param name="gate">The connection's lock.</param>
/// <param name="folder">The outbox's folder, for error messages.</param>
/// <param name="addressesTried">Describes the brokers' addresses, for error messages.</param>
internal sealed class BrokerTimeout(ClientCore core, Lock gate, string folder, Func<string> addressesTried)
{
    private static readonly TimeSpan ShortSilence = TimeSpan.FromSeconds(1);

    // A broker may answer and yet confirm nothing, as when its table of clients is full.
    private static readonly TimeSpan LongestTry = TimeSpan.FromSeconds(20);

    private volatile TaskCompletionSource<RejectReason> _rejected = new(TaskCreationOptions.RunContinuationsAsynchronously);

    /// <summary>Ends the waits if brokers reject the client's handshake. Call under the gate, after the core has advanced.</summary>
    public void Update()
    {
        if (core.Dialer.RejectReason != RejectReason.None)
            _rejected.TrySetResult(core.Dialer.RejectReason);
        else if (_rejected.Task.IsCompleted)
            _rejected = new TaskCompletionSource<RejectReason>(TaskCreationOptions.RunContinuationsAsynchronously);
    }

    /// <exception cref="BrokerUnreachableException">The broker was silent or isolated for <paramref name="timeout"/>.</exception>
    /// <exception cref="AuthenticationFailureException">Brokers keep rejecting the client.</exception>
    public Task WaitAsync(Task task, TimeSpan timeout, CancellationToken cancellationToken) =>
        WaitOutAsync(task, timeout, countsEarlierSilence: false, cancellationToken);

    /// <summary>Waits for a task unless no broker has answered for a second, however many calls that second was spread over.</summary>
    public async Task TryWaitAsync(Task task, CancellationToken cancellationToken)
    {
        using var limit = CancellationTokenSource.CreateLinkedTokenSource(cancellationToken);
        limit.CancelAfter(LongestTry);
        await WaitOutAsync(task, ShortSilence, countsEarlierSilence: true, limit.Token)
            .ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
    }

    private async Task WaitOutAsync(Task task, TimeSpan timeout, bool countsEarlierSilence, CancellationToken cancellationToken)
    {
        for (TimeSpan remaining = countsEarlierSilence ? RemainingOrThrow(timeout) : timeout; ; remaining = RemainingOrThrow(timeout))
        {
            try
            {
                Task<RejectReason> rejected = _rejected.Task;
                if (await Task.WhenAny(task, rejected).WaitAsync(remaining, cancellationToken).ConfigureAwait(false) != task)
                {
                    string why = Explanations.Of(await rejected.ConfigureAwait(false));
                    throw new AuthenticationFailureException($"{why} What was saved stays in '{folder}', for the next run that uses it.");
                }

                await task.ConfigureAwait(false);
                return;
            }
            catch (TimeoutException)
            {
                // The broker may have answered meanwhile, which restarts the timeout.
            }
        }
    }

    private TimeSpan RemainingOrThrow(TimeSpan timeout)
    {
        lock (gate)
        {
            Instant now = DeviceClock.Now;
            Instant silentSince = Instant.Min(core.Dialer.UnansweredSince, core.SuspendedSince);
            TimeSpan remaining = Instant.Min(Instant.Min(silentSince, core.IsolatedSince), now) + timeout - now;
            if (remaining > TimeSpan.Zero)
                return remaining;

            string cause = core.IsolatedSince < silentSince ? "No broker with its cluster's majority" : "No broker";
            throw new BrokerUnreachableException(core.SuspendedSince != Instant.Never
                ? "The connection is suspended. What was saved stays in the outbox, and is sent after ResumeAsync."
                : $"{cause} answered at {addressesTried()}. What was saved stays in the outbox, and is sent when one does.");
        }
    }
}
