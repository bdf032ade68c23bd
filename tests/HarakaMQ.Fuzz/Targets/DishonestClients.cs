using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>
/// A client that writes any bytes on any lane, at any member of a cluster. Whatever it gets logged, the members must go on serving an
/// honest client, restart, and have one state.
/// </summary>
internal static class DishonestClients
{
    // A step's action is its lane, plus these.
    private const int OnNewSession = 4;
    private const int AtNextMember = 8;

    public static Target[] Targets => [new("cluster", Play, Samples) { FixedBytes = 256 * 1024 * 1024, BytesPerByte = 64 * 1024 }];

    private static IEnumerable<byte[]> Samples()
    {
        byte[] commands = Commands.Bundle(Commands.Heads());
        byte[] passive = RawClient.Series(new DeclareQueue("q", Settings: null).Write(new PackBuffer()), 20);
        Step Bundle(Lane lane, BundleHeader header, byte[] bundle, int more = 0) =>
            new((int)lane + more, RawClient.Message(header, bundle));

        yield return Step.Join(Bundle(Lane.Bulk, new(RawClient.FirstRun, 1, 0), commands));
        yield return Step.Join(
            Bundle(Lane.Control, new(RawClient.FirstRun, 1, 0), commands),
            Bundle(Lane.Control, new(RawClient.FirstRun + 1, 1, 0, IsAhead: true), passive),
            Bundle(Lane.Bulk, new(RawClient.FirstRun, 9, 3, HasDropped: true), commands, AtNextMember),
            Bundle(Lane.Bulk, new(RawClient.FirstRun, 1, 0), commands, OnNewSession));
        yield return Step.Join(
        [
            Bundle(Lane.Bulk, new(RawClient.FirstRun, 1, 0), commands),
            .. SessionMessages.Messages().Take(6).Select(message => new Step((int)Lane.Urgent, message)),
        ]);
    }

    private static bool Play(byte[] input)
    {
        var world = new World(1, brokers: 3);
        var reader = new Reader(world);
        reader.Start();
        world.RunUntil(() => reader.IsSettled, "the honest client had subscribed");

        var liar = new RawClient(world, "liar");
        int member = 0;
        liar.Start();
        foreach ((int action, byte[] bytes) in Step.Split(input))
        {
            if ((action & (OnNewSession | AtNextMember)) != 0)
                liar.Disconnect();
            if ((action & AtNextMember) != 0)
                liar.MoveTo(world.Brokers[++member % world.Brokers.Count]);
            liar.Write((Lane)(action % 4 % Lanes.Count), bytes);
            world.RunFor(TimeSpan.FromMilliseconds(50));
        }

        bool wasHeard = world.Broker.State.FindClient(liar.Name) is not null;
        liar.Kill();

        // A record that stops a member is in its log, and so would stop every later start too.
        BrokerMachine follower = world.Brokers.First(broker => broker != world.Broker);
        follower.Kill();
        follower.Start();
        reader.Run(() => reader.Core.Commands.Publish(new Envelope(Reader.LastTopic), Reader.LastBody));
        world.RunUntil(() => reader.HasLast, "the honest client was served");
        world.RunUntil(
            () => world.Brokers.All(it => it.Journal.IsAtRest && it.Journal.Applied == it.Journal.Log.End
                && it.Journal.AppliedCut == world.Broker.Journal.AppliedCut),
            "every member had applied every record");
        Target.Require(world.Brokers.Select(broker => StateHash.Of(broker.State)).Distinct().Count() == 1, "The members' states differ.");
        return wasHeard;
    }

    /// <summary>Is delivered all that the dishonest client publishes, and at last a message of its own.</summary>
    private sealed class Reader(Network network) : Device(network, "reader")
    {
        public const string LastTopic = "last";

        private Client.Core.PrefetchBuffer _messages = null!;

        public static ReadOnlySpan<byte> LastBody => "from the honest client"u8;

        public bool HasLast { get; private set; }

        protected override void Started() => _messages = Core.Consumers.OpenSubscription("#");

        protected override void Pumped()
        {
            base.Pumped();
            while (Core.Consumers.TryTake(_messages, Now, out Client.Core.Delivered delivered))
                HasLast |= delivered.Body.Span.SequenceEqual(LastBody);
        }
    }
}
