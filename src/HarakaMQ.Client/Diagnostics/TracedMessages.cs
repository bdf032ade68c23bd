using System.Diagnostics;

namespace HarakaMQ.Client.Diagnostics;

/// <summary>
/// Puts each turn of an <c>await foreach</c> inside its message's span. What an async method makes current never reaches its caller,
/// so no method here is async: the span starts when the loop reads <see cref="Current"/>, and ends when it asks for the next.
/// </summary>
internal sealed class TracedMessages(IAsyncEnumerator<Message> messages, Func<Activity?> startSpan) : IAsyncEnumerator<Message>
{
    private Activity? _span;
    private bool _isUnread;

    public Message Current
    {
        get
        {
            if (_isUnread)
            {
                _isUnread = false;
                _span = startSpan();
            }

            return messages.Current;
        }
    }

    public ValueTask<bool> MoveNextAsync()
    {
        EndSpan();
        _isUnread = true;
        return messages.MoveNextAsync();
    }

    public ValueTask DisposeAsync()
    {
        EndSpan();
        return messages.DisposeAsync();
    }

    private void EndSpan()
    {
        _span?.Stop();
        _span = null;
    }
}
