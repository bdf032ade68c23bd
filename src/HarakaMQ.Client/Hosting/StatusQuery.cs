using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Hosting;

/// <summary>Runs a <see cref="StatusCall"/> on real sockets.</summary>
internal static class StatusQuery
{
    /// <exception cref="BrokerUnreachableException">No broker answered in time.</exception>
    public static async Task<string> FetchJsonAsync(HostAndPort[] brokers, TimeSpan timeout, CancellationToken cancellationToken)
    {
        var call = new StatusCall(SystemServices.NextRandom);
        var addresses = new BrokerAddresses(brokers, call.Dialer);
        var answer = new TaskCompletionSource<string>(TaskCreationOptions.RunContinuationsAsynchronously);
        using var driver = new EndpointDriver("HarakaMQ status", call, Pumped, error => answer.TrySetException(error));
        lock (driver.Gate)
            driver.Pump();

        try
        {
            return await answer.Task.WaitAsync(timeout, cancellationToken).ConfigureAwait(false);
        }
        catch (TimeoutException)
        {
            lock (driver.Gate)
                throw new BrokerUnreachableException($"No broker answered at {addresses.Describe()}. Check that one is running there.");
        }

        void Pumped(EndpointDriver pumped)
        {
            addresses.Tend(pumped);
            if (call.Json is { } json)
                answer.TrySetResult(json);
        }
    }
}
