namespace HarakaMQ.UdpTransport.Arq;

/// <summary>The bytes by which the windows of one endpoint's sessions may grow, in all.</summary>
internal sealed class WindowBudget(int bytes)
{
    public bool TryTake(int wanted)
    {
        if (wanted > bytes)
            return false;
        bytes -= wanted;
        return true;
    }

    public void Return(int taken) => bytes += taken;
}
