using System.Buffers;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using HarakaMQ.Broker.FrontEnds.Streams;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Hosting.Listeners;

/// <summary>
/// Moves bytes between a link and its <see cref="StreamConnection"/>. It holds a buffer only while bytes are on their way.
/// </summary>
internal sealed class StreamPump
{
    private const int WriteBytes = 64 * 1024;
    private const int RoundsPerTurn = 32;

    // Closing a socket with unread bytes resets it, and the client could lose the packet that says why.
    private static readonly TimeSpan Linger = TimeSpan.FromSeconds(2);

    private readonly TaskCompletionSource _over = NewSignal();
    private readonly TaskCompletionSource _closed = NewSignal();
    private readonly Caller _caller;
    private readonly IByteLink _link;
    private readonly EndpointDriver _driver;
    private readonly StreamConnection _connection;
    private TaskCompletionSource? _mayRead;
    private TaskCompletionSource? _mayWrite;

    private StreamPump(Caller caller, IByteLink link, StreamFrontEnd frontEnd)
    {
        _caller = caller;
        _link = link;
        _driver = caller.Broker.Driver;
        _connection = frontEnd.Open(_driver.Now, caller.Peer, HandleChange);
    }

    private bool IsOver => _over.Task.IsCompleted;

    /// <summary>Ends when the broker is done with the connection.</summary>
    public static Task RunAsync(Caller caller, IByteLink link, bool isAmqp = false)
    {
        StreamPump? pump = null;
        caller.Broker.TryLook((_, _) => pump = new StreamPump(caller, link, isAmqp ? caller.Broker.Core.Amqp : caller.Broker.Core.Mqtt));
        return pump?.RunAsync() ?? Task.CompletedTask;
    }

    private static TaskCompletionSource NewSignal() => new(TaskCreationOptions.RunContinuationsAsynchronously);

    // A link that is always ready would keep its thread for good, and that may be the one that polls all the others.
    private static ConfiguredTaskAwaitable ShareThreadAsync(int round) =>
        Task.CompletedTask.ConfigureAwait(round % RoundsPerTurn == 0 ? ConfigureAwaitOptions.ForceYielding : ConfigureAwaitOptions.None);

    private static bool IsBroken(Exception error) => error is SocketException || Tunnel.IsBroken(error);

    private async Task RunAsync()
    {
        using CancellationTokenRegistration ending = _caller.Broker.Ended.Register(HandleBrokerEnd);
        Task moving = Task.WhenAll(ReadAsync(), WriteAsync());
        await _over.Task.ConfigureAwait(false);
        await moving.WaitAsync(Linger).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        _caller.Socket.Dispose();
        await _closed.Task.ConfigureAwait(false);
        await moving.ConfigureAwait(false);
    }

    private async Task ReadAsync()
    {
        try
        {
            for (int count = 1, round = 1; count > 0; round++)
            {
                await ShareThreadAsync(round);
                if (count < PacketInput.ReadBytes)
                    await _link.ReadAsync(Memory<byte>.Empty).ConfigureAwait(false);

                byte[] buffer = ArrayPool<byte>.Shared.Rent(PacketInput.ReadBytes);
                count = await _link.ReadAsync(buffer.AsMemory(0, PacketInput.ReadBytes)).ConfigureAwait(false);
                Task mayRead = count > 0 ? HandleBytes(buffer.AsSpan(0, count)) : Task.CompletedTask;
                ArrayPool<byte>.Shared.Return(buffer);
                await mayRead.ConfigureAwait(false);
            }
        }
        catch (Exception error) when (IsBroken(error))
        {
            // To a front end, a link that breaks is one that ends.
        }
        finally
        {
            HandleEnd();
        }
    }

    private async Task WriteAsync()
    {
        try
        {
            for (int round = 1; TakeOutput(out ArraySegment<byte> bytes) is { } ready; round++)
            {
                await ShareThreadAsync(round);
                await ready.ConfigureAwait(false);
                if (bytes.Array is null)
                    continue;

                await _link.WriteAsync(bytes).ConfigureAwait(false);
                ArrayPool<byte>.Shared.Return(bytes.Array);
            }

            await _link.EndWritingAsync().ConfigureAwait(false);
        }
        catch (Exception error) when (IsBroken(error))
        {
            // The reader comes to the end too, after what the client had sent.
        }
    }

    private Task HandleBytes(ReadOnlySpan<byte> bytes)
    {
        lock (_driver.Gate)
        {
            if (!IsOver)
                _connection.HandleBytes(_driver.Now, bytes);
            _driver.Pump();
            return IsOver || _connection.WantsBytes ? Task.CompletedTask : (_mayRead = NewSignal()).Task;
        }
    }

    private void HandleEnd()
    {
        lock (_driver.Gate)
        {
            if (!IsOver)
                _connection.HandleEnd(_driver.Now);
            _driver.Pump();
        }
    }

    // Gives bytes, or else what to wait for. Null once all is sent.
    private Task? TakeOutput(out ArraySegment<byte> bytes)
    {
        lock (_driver.Gate)
        {
            bytes = default;
            if (_connection.UnsentBytes == 0)
                return IsOver ? null : (_mayWrite = NewSignal()).Task;

            byte[] buffer = ArrayPool<byte>.Shared.Rent(Math.Min(_connection.UnsentBytes, WriteBytes));
            bytes = new ArraySegment<byte>(buffer, 0, _connection.TakeOutput(buffer));
            _driver.Pump();
            return Task.CompletedTask;
        }
    }

    private void HandleBrokerEnd()
    {
        lock (_driver.Gate)
        {
            _over.TrySetResult();
            _closed.TrySetResult();
            HandleChange();
        }
    }

    private void HandleChange()
    {
        if (_connection.IsGreeted || _connection.IsOver)
            _caller.Greet();
        _caller.WakeReaderAt(_connection.BatchBytes);
        if (_connection.IsOver)
            _over.TrySetResult();
        if (_connection.IsClosed)
            _closed.TrySetResult();
        if (_mayRead is not null && (IsOver || _connection.WantsBytes))
            Interlocked.Exchange(ref _mayRead, null).SetResult();
        if (_mayWrite is not null && (IsOver || _connection.UnsentBytes > 0))
            Interlocked.Exchange(ref _mayWrite, null).SetResult();
    }
}
