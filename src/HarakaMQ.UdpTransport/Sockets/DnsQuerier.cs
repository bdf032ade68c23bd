using System.Net;
using System.Net.Sockets;
using HarakaMQ.UdpTransport.Discovery;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>Asks by multicast DNS from a port of its own, which is answered directly (RFC 6762 section 5.1).</summary>
internal static class DnsQuerier
{
    private const int Queries = 3;

    /// <summary>Asks a few times on each network, and passes on the responses that come in that time.</summary>
    public static async Task AskAsync(DnsQuestion question, TimeSpan time, Action<DnsMessage> take, CancellationToken cancellationToken)
    {
        using Socket socket = LocalLink.OpenSocket();
        socket.Bind(new IPEndPoint(IPAddress.Any, 0));
        for (int round = 0; round < Queries; round++)
        {
            foreach (LocalLink link in LocalLink.FindAll())
                link.Send(socket, new DnsMessage(Id: 0, IsResponse: false, [question], []), LocalLink.Group);
            using var roundEnd = CancellationTokenSource.CreateLinkedTokenSource(cancellationToken);
            roundEnd.CancelAfter(time / Queries);
            await GatherAsync(socket, take, roundEnd.Token).ConfigureAwait(false);
            cancellationToken.ThrowIfCancellationRequested();
        }
    }

    private static async Task GatherAsync(Socket socket, Action<DnsMessage> take, CancellationToken end)
    {
        byte[] buffer = new byte[DnsMessage.MaxBytes];
        while (!end.IsCancellationRequested)
        {
            try
            {
                int length = (await socket.ReceiveFromAsync(buffer, LocalLink.Group, end).ConfigureAwait(false)).ReceivedBytes;
                if (DnsReader.Read(buffer.AsSpan(0, length)) is { IsResponse: true } response)
                    take(response);
            }
            catch (Exception error)
                when (error is OperationCanceledException or SocketException { SocketErrorCode: SocketError.MessageSize })
            {
                // The round is over, or Windows reports a datagram that was too large.
            }
        }
    }
}
