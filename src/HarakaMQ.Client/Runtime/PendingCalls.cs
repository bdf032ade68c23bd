using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Runtime;

/// <summary>
/// The control commands whose answers someone waits for. One that is confirmed without an outcome has succeeded. Used under the gate.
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
    public bool Answer(CommandResult outcome) => outcome.Count == 1 && Complete(outcome.Last, outcome.Reply);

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
            _ = call.Task.Exception;
        }

        _byNumber.Clear();
    }

    private bool Complete(long number, Reply reply) =>
        _byNumber.Remove(number, out TaskCompletionSource<Reply>? call) && call.TrySetResult(reply);
}
