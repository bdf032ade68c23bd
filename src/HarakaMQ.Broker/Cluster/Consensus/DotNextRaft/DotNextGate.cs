using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>
/// The way from DotNext's threads into the broker. DotNext takes its time to stop, so from the moment that its epoch ends or it
/// is closed, nothing that it does has any effect.
/// </summary>
internal sealed class DotNextGate(EndpointDriver driver, CutLog log)
{
    private readonly int _epoch = log.Epoch;
    private bool _isClosed;

    public T Read<T>(Func<CutLog, T> read)
    {
        lock (driver.Gate)
            return read(log);
    }

    /// <summary>Makes a change, and lets the broker act on it. False if the gate is closed.</summary>
    public bool Change(Action change)
    {
        lock (driver.Gate)
        {
            if (_isClosed || driver.IsStopped || log.Epoch != _epoch)
                return false;

            try
            {
                change();
            }
            catch (Exception error)
            {
                driver.Fail(error);
            }

            driver.Pump();
            return true;
        }
    }

    public void Close()
    {
        lock (driver.Gate)
            _isClosed = true;
    }
}
