using System.Net.Security;
using System.Net.Sockets;
using System.Net.WebSockets;

namespace HarakaMQ.Broker.Hosting.Listeners;

/// <summary>What carries a front end's bytes, in both directions at once.</summary>
internal interface IByteLink
{
    /// <summary>Zero at the end. With an empty buffer it only waits, so that an idle connection holds none.</summary>
    ValueTask<int> ReadAsync(Memory<byte> buffer);

    ValueTask WriteAsync(ReadOnlyMemory<byte> bytes);

    /// <summary>Tells the peer that no more will come, and goes on reading.</summary>
    Task EndWritingAsync();
}

internal sealed class StreamLink(Socket socket, Stream stream) : IByteLink
{
    public ValueTask<int> ReadAsync(Memory<byte> buffer) => stream.ReadAsync(buffer);

    public ValueTask WriteAsync(ReadOnlyMemory<byte> bytes) => stream.WriteAsync(bytes);

    public async Task EndWritingAsync()
    {
        if (stream is SslStream tls)
            await tls.ShutdownAsync().ConfigureAwait(false);
        socket.Shutdown(SocketShutdown.Send);
    }
}

/// <summary>Packets need not align with messages, and a message that is not binary ends the link (MQTT 5.0 section 6).</summary>
internal sealed class WebSocketLink(WebSocket socket) : IByteLink
{
    public async ValueTask<int> ReadAsync(Memory<byte> buffer)
    {
        while (socket.State is WebSocketState.Open or WebSocketState.CloseSent)
        {
            ValueWebSocketReceiveResult piece = await socket.ReceiveAsync(buffer, CancellationToken.None).ConfigureAwait(false);
            if (piece.MessageType == WebSocketMessageType.Text && !buffer.IsEmpty)
                break;

            if (piece.Count > 0 || buffer.IsEmpty)
                return piece.Count;

            await Task.Yield();
        }

        return 0;
    }

    public ValueTask WriteAsync(ReadOnlyMemory<byte> bytes) =>
        socket.SendAsync(bytes, WebSocketMessageType.Binary, endOfMessage: true, CancellationToken.None);

    public Task EndWritingAsync() => socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, null, CancellationToken.None);
}
