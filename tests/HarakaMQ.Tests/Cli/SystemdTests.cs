using System.Net.Sockets;
using System.Text;

namespace HarakaMQ.Tests.Cli;

/// <summary>The test plays systemd on a socket of its own. As under the unit's ProtectProc, the broker sees no systemd in /proc.</summary>
public sealed class SystemdTests : IDisposable
{
    private readonly ProcessRig _rig = new();

    public void Dispose() => _rig.Dispose();

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task It_hears_when_the_broker_is_ready_and_when_it_is_stopping(bool isAbstract)
    {
        using Socket systemd = Listen(isAbstract);
        Haraka broker = await _rig.StartBrokerAsync();

        Assert.Equal("READY=1", await HearAsync(systemd));
        Assert.Equal($"STATUS={Assert.Single(broker.Output)}", await HearAsync(systemd));
        Assert.Equal(0, await broker.TerminateAsync());
        Assert.Equal("STOPPING=1", await HearAsync(systemd));
    }

    [Fact]
    public async Task It_hears_nothing_from_a_broker_that_cannot_start()
    {
        using Socket systemd = Listen(isAbstract: false);
        await File.WriteAllTextAsync(_rig.Folder["file"], "");

        await _rig.FailAsync(2, "broker", "--listen", "nonsense");
        await _rig.FailAsync(1, "broker", "--listen", _rig.Address, "--data", "file/data");

        Assert.Equal(0, systemd.Available);
    }

    [Fact]
    public async Task A_socket_that_is_gone_draws_only_a_warning()
    {
        Listen(isAbstract: false).Dispose();
        Haraka broker = await _rig.StartBrokerAsync();

        Assert.Equal(0, await broker.TerminateAsync());
        Assert.StartsWith("haraka: Could not notify systemd", Assert.Single(broker.Errors.Split('\n')));
    }

    private static async Task<string> HearAsync(Socket systemd)
    {
        byte[] buffer = new byte[4096];
        return Encoding.UTF8.GetString(buffer, 0, await systemd.ReceiveAsync(buffer).InTime());
    }

    private Socket Listen(bool isAbstract)
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "systemd is Linux's.");
        string path = _rig.Folder["notify"];
        _rig.Variables["NOTIFY_SOCKET"] = isAbstract ? $"@{path}" : path;
        var socket = new Socket(AddressFamily.Unix, SocketType.Dgram, ProtocolType.Unspecified);
        socket.Bind(new UnixDomainSocketEndPoint(isAbstract ? $"\0{path}" : path));
        return socket;
    }
}
