using HarakaMQ.Broker.Backup;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>Does what <c>haraka backup</c> does, into the folder <c>data</c> of its own disk, and starts over until it succeeds.</summary>
internal sealed class BackupTaker : Device
{
    public const string Backup = "data";

    private BackupFolder _folder = null!;
    private AdminCall _call = null!;

    public BackupTaker(Network network)
        : base(network, $"operator-{network.Devices.Count}") =>
        Key = network.Secret?.Issue(Name, new Rights(true, []).ToBytes(), network.Random.NextId);

    public bool IsDone { get; private set; }

    public override bool IsSettled => IsDone;

    protected override IEndpoint Boot()
    {
        Address = Address with { Port = Network.NextAddress().Port };
        _folder = new BackupFolder(Disk, Backup);

        // An earlier run may have died after its last step.
        IsDone |= !_folder.IsFree;
        if (!IsDone)
            _folder.Begin();
        return _call = new AdminCall(new AdminCommand(AdminVerb.Backup), IsDone ? [] : Given, Key, Network, Network.Random.NextId)
        {
            Download = new Download(_folder.Begin, _folder.Take),
        };
    }

    protected override void Pumped()
    {
        if (_call.Reply is { IsRefusal: true })
        {
            KillAndRestart(cutPower: false);
        }
        else if (_call.Reply is not null && !IsDone)
        {
            _folder.Finish();
            IsDone = true;
        }
    }
}
