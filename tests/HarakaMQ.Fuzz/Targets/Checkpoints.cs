using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>The sections of a checkpoint, as they are once its checksum has passed.</summary>
internal static class Checkpoints
{
    public static Target[] Targets => [new("checkpoint", Restore, () => [Sample()]) { FixedBytes = 256 * 1024, BytesPerByte = 512 }];

    private static byte[] Sample()
    {
        var world = new World(1);
        var device = new Device(world, "device");
        device.Start();
        device.Run(() =>
        {
            foreach (byte[] head in Commands.Heads().TakeWhile(head => Command.KindOf(head) != CommandKind.Ack))
                device.Core.Outbox.Control.Save(head, Command.KindOf(head) == CommandKind.Will ? "body"u8 : []);
            device.Core.Commands.Publish(new Envelope("a.b", Retain: true), "body"u8);
        });
        world.RunUntil(() => device.IsSettled, "the broker had something of every kind");
        world.Broker.State.Revoked.Names.Add("key");
        return Step.Join(SnapshotSections.All.Select((section, index) => new Step(index, section.Pack(world.Broker.State, new()))));
    }

    private static bool Restore(byte[] input)
    {
        using var index = SegmentLog.Open(new Disk(new SeededRandom(1)), "index", new LogOptions(4096));
        var state = new BrokerState(new BacklogPages(index, new RecordCache(new CacheOptions()), pageSpans: 2));
        try
        {
            foreach ((int section, byte[] bytes) in Step.Split(input))
            {
                state.Version = section / SnapshotSections.All.Length % 2 == 0 ? MachineVersion.Newest : MachineVersion.First;
                SnapshotSections.All[section % SnapshotSections.All.Length].Unpack(bytes, state);
            }

            return state.Queues.Count > 0;
        }
        catch (IOException)
        {
            return false;
        }
    }
}
