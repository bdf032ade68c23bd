using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Runtime;

/// <summary>
/// The control commands whose replies are awaited. One that is confirmed without a result has succeeded. Used under the gate.
/// </summary>
internal sealed class PendingCalls
{
    private readonly Dictionary<long, TaskCompletionSource<Reply>> _byNumber = [];
    private readonly Queue<long> _order = new();

    public Task<Reply> Add(long number)
    {
        _order.Enqueue(number);
        return (_byNumber[number] = new TaskCompletionSource<Reply>(TaskCreationOptions.RunContinuationsAsynchronously)).Task;
    }

    /// <summary>False if nobody waits for it.</summary>
    public bool HandleResult(CommandResult result) => result.Count == 1 && Complete(result.Last, result.Reply);

    public void Confirm(long through)
    {
        while (_order.TryPeek(out long number) && number <= through)
            Complete(_order.Dequeue(), Reply.Success);
    }

    public void Fail(Exception error)
    {
        foreach (TaskCompletionSource<Reply> call in _byNumber.Values)
        {
            call.SetException(error);

            // The caller may have given up already, and that must not count as an unobserved failure.
            _ = call.Task.Exception;
        }

        _byNumber.Clear();
    }

    private bool Complete(long number, Reply reply) =>
        _byNumber.Remove(number, out TaskCompletionSource<Reply>? call) && call.TrySetResult(reply);
}
