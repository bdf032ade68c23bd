using System.Diagnostics.Metrics;
using HarakaMQ.Broker.Management;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Hosting;

/// <summary>Offers a broker's figures to OpenTelemetry and <c>dotnet-counters</c>. Nothing runs until a listener asks.</summary>
internal sealed class BrokerMeter : IDisposable
{
    public const string Name = "HarakaMQ.Broker";

    // A listener asks for each instrument in turn, and one look at the broker does for all.
    private static readonly TimeSpan Freshness = TimeSpan.FromMilliseconds(100);

    private readonly Meter _meter = new(Name);
    private readonly Lock _gate = new();
    private readonly StateReader _reader;
    private (Overview? Overview, Instant At) _last = (null, Instant.LongAgo);

    public BrokerMeter(StateReader reader, string broker)
    {
        _reader = reader;
        KeyValuePair<string, object?>[] tags = [new("messaging.system", "harakamq"), new("haraka.broker", broker)];
        foreach (Figure figure in Figure.All)
        {
            if (figure.IsCounter)
                _meter.CreateObservableCounter(figure.Instrument, Observe, figure.Unit, figure.Help);
            else
                _meter.CreateObservableGauge(figure.Instrument, Observe, figure.Unit, figure.Help);

            IEnumerable<Measurement<long>> Observe() => Look() is { } overview ? [new(figure.Read(overview), tags)] : [];
        }
    }

    public void Dispose() => _meter.Dispose();

    private Overview? Look()
    {
        lock (_gate)
        {
            try
            {
                if (SystemServices.Now - _last.At > Freshness)
                    _last = (_reader.Look(OverviewReport.Take), SystemServices.Now);
                return _last.Overview;
            }
            catch (BrokerAwayException)
            {
                return null;
            }
        }
    }
}
