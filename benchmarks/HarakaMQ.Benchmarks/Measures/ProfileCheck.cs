using System.Net;
using System.Net.Sockets;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>Measures a link from outside, with numbered and timed datagrams, to show that it is what its profile says.</summary>
internal static class ProfileCheck
{
    public const string Section = "profiles";

    private const int FullBytes = 1472;
    private const int IpAndUdpBytes = 28;

    public static readonly Profile[] Profiles = [.. Profile.Compared, Profile.Bottleneck];

    public static readonly Column[] Columns =
    [
        new("profiles.rate-set", "Mbit/s set (0 is no limit)", "N1"), new("profiles.rate", "measured", "N1"),
        new("profiles.delay-set", "Mean one-way ms set", "N1"), new("profiles.delay", "measured", "N1"),
        new("profiles.loss-set", "Loss set", "P1"), new("profiles.loss-up", "measured up", "P1"), new("profiles.loss-down", "down", "P1"),
        new("profiles.burst", "A drop follows a drop", "P0"),
    ];

    public static Measurement Run(Profile profile, double scale)
    {
        Link link = Network.Add(profile);
        using Socket client = Open(IPAddress.Any), server = Open(IPAddress.Loopback);
        var toServer = new IPEndPoint(IPAddress.Parse(link.Host), ((IPEndPoint)server.LocalEndPoint!).Port);
        client.SendTo([0], toServer);
        EndPoint toClient = new IPEndPoint(IPAddress.Any, 0);
        server.Poll(TimeSpan.FromSeconds(5), SelectMode.SelectRead);
        server.ReceiveFrom(new byte[1], ref toClient);

        double rate = 0;
        if (profile.MegabitsPerSecond > 0)
        {
            double bits = (FullBytes + IpAndUdpBytes) * 8, perSecond = 1.3 * profile.MegabitsPerSecond * 1e6 / bits;
            List<(int Number, double At, double Delay)> full = Probe(client, toServer, server, FullBytes, perSecond, (int)perSecond);
            rate = (full.Count - 1) * bits / (full[^1].At - full[0].At) / 1e6;
        }

        // Small datagrams that fill half of the slowest link.
        link.StartLosing();
        int count = (int)(1400 * 8 * scale);
        var downward = Task.Factory.StartNew(() => Probe(server, toClient, client, 16, 1400, count), TaskCreationOptions.LongRunning);
        var up = Probe(client, toServer, server, 16, 1400, count);
        var down = downward.Result;
        up.Sort();
        int bursts = up.Zip(up.Skip(1)).Count(pair => pair.Second.Number > pair.First.Number + 1);
        return new([
            profile.MegabitsPerSecond, rate, (profile.DelayMs + (profile.LongDelayMs ?? profile.DelayMs)) / 2,
            1000 * up.Concat(down).Average(probe => probe.Delay),
            profile.MeanLoss, 1 - (up.Count / (double)count), 1 - (down.Count / (double)count),
            bursts == 0 ? 0 : 1 - (bursts / (double)(count - up.Count))]);
    }

    private static Socket Open(IPAddress address)
    {
        var socket = new Socket(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp) { ReceiveBufferSize = 4 << 20 };
        socket.Bind(new IPEndPoint(address, 0));
        return socket;
    }

    private static List<(int Number, double At, double Delay)> Probe(
        Socket from, EndPoint to, Socket at, int bytes, double perSecond, int count)
    {
        Task sending = Task.Factory.StartNew(
            () =>
            {
                byte[] probe = new byte[bytes];
                double start = Clock.Now;
                for (int number = 0; number < count; number++)
                {
                    if (Clock.Now < start + (number / perSecond))
                        Thread.Sleep((int)Math.Ceiling(Math.Max(0, start + (number / perSecond) - Clock.Now) * 1000));
                    BitConverter.TryWriteBytes(probe, number);
                    BitConverter.TryWriteBytes(probe.AsSpan(sizeof(int)), Clock.Now);
                    from.SendTo(probe, to);
                }
            },
            TaskCreationOptions.LongRunning);

        List<(int, double, double)> arrived = [];
        for (byte[] probe = new byte[bytes]; ;)
        {
            if (at.Poll(TimeSpan.FromSeconds(0.4), SelectMode.SelectRead) && at.Receive(probe) == bytes)
                arrived.Add((BitConverter.ToInt32(probe), Clock.Now, Clock.Now - BitConverter.ToDouble(probe, sizeof(int))));
            else if (sending.IsCompleted)
                return arrived;
        }
    }
}
