using System.Net.Sockets;
using HarakaMQ.Broker.Hosting.Running;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Hosting.Listeners;

/// <summary>A TCP connection, from its accept until its socket is closed.</summary>
internal sealed class Caller(Socket socket, PeerAddress peer, BrokerInstance broker, Callers callers)
{
    private bool _readsInBatches;

    public Socket Socket => socket;

    public PeerAddress Peer => peer;

    /// <summary>The connection ends with it.</summary>
    public BrokerInstance Broker => broker;

    public Instant Since { get; } = broker.Driver.Now;

    /// <summary>Its place among those that have not yet said who they are.</summary>
    public LinkedListNode<Caller>? Stranger { get; set; }

    /// <summary>Call once it has said who it is.</summary>
    public void Greet() => callers.Greet(this);

    /// <summary>Fewer bytes wake no reader. A wake-up for each segment costs more than all else that is done with it.</summary>
    public void WakeReaderAt(int bytes)
    {
        if ((bytes > 1) == _readsInBatches || !OperatingSystem.IsLinux())
            return;

        try
        {
            _readsInBatches = bytes > 1;
            socket.SetSocketOption(SocketOptionLevel.Socket, SocketOptionName.ReceiveLowWater, bytes);
        }
        catch (Exception error) when (error is SocketException or ObjectDisposedException)
        {
            // Its reader finds out too.
        }
    }

    /// <summary>Counts the end of the connection, and tells the operator why.</summary>
    public void Note(string cause) => broker.NoteDisconnect(peer.ToEndPoint().Address.ToString(), cause);
}
