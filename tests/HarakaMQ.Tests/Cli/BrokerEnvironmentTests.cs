using System.Buffers.Binary;
using System.Globalization;
using HarakaMQ.Broker;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Tests.Cli;

/// <summary>Neither the language that a folder was written under nor a closed terminal keeps the real command from running.</summary>
public sealed class BrokerEnvironmentTests : IDisposable
{
    // Where LiteDB's header has the culture's id.
    private const int CultureOffset = 80;

    private readonly ProcessRig _rig = new();

    [Theory]
    [InlineData("en-US")]
    [InlineData("tr-TR")]
    public async Task A_folder_that_an_embedded_broker_wrote_under_a_culture_opens_in_the_command(string name)
    {
        CultureInfo.CurrentCulture = new CultureInfo(name);
        var settings = new BrokerSettings { Listen = _rig.Address, DataDirectory = _rig.Folder["broker"] };
        await using (await BrokerHost.StartAsync(settings))
            await _rig.RunAsync("pub", "t", "kept", "--retain");

        // Release 1 opens only what has the invariant culture, and stored its own.
        string path = Directory.GetFiles(Path.Combine(settings.DataDirectory, "checkpoints")).Max();
        byte[] database = ChecksummedFile.Read(PhysicalFileSystem.Instance, path);
        Assert.Equal(CultureInfo.InvariantCulture.LCID, BinaryPrimitives.ReadInt32LittleEndian(database.AsSpan(CultureOffset)));
        BinaryPrimitives.WriteInt32LittleEndian(database.AsSpan(CultureOffset), CultureInfo.CurrentCulture.LCID);
        ChecksummedFile.Write(PhysicalFileSystem.Instance, path, database);

        Haraka verify = _rig.Start("verify", "broker");
        Assert.True(await verify.ExitAsync() == 0, verify.Errors);
        await _rig.StartBrokerAsync();
        Assert.Equal(["kept"], await _rig.RunAsync("sub", "t", "--count", "1"));
    }

    [Fact]
    public async Task A_broker_says_that_it_ignores_SIGHUP_and_goes_on()
    {
        Haraka broker = await _rig.StartBrokerAsync();

        broker.Signal("HUP");

        await broker.UntilAsync(it => it.Errors.Contains("SIGHUP is ignored"), "it said so");
        await _rig.RunAsync("pub", "t", "still here");
        Assert.Equal(0, await broker.TerminateAsync());
    }

    public void Dispose() => _rig.Dispose();
}
