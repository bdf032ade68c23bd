using System.Net;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Cluster.Membership;

/// <summary>The rules for a member's name and address, wherever they were typed.</summary>
internal static class MemberNames
{
    /// <summary>Says what is wrong, or gives the listing with its address in the one spelling that lists are compared in.</summary>
    public static string? Check(string? name, string? address, out Listing listing)
    {
        listing = default;
        if (name is null || Names.CheckClientId(name) is not null)
            return $"the name '{Names.Show(name ?? "")}' must be 1 to {Limits.MaxNameBytes} bytes of printable text";
        if (!HostAndPort.TryParse(address, Limits.DefaultPort, out HostAndPort parsed) || parsed.Port == 0
            || Names.CheckLength("address", parsed.ToString()) is not null)
        {
            return $"the address of '{name}' is '{Names.Show(address ?? "")}' and must be HOST:PORT, as in 10.0.0.1:11100";
        }

        bool isLiteral = IPAddress.TryParse(parsed.Host, out IPAddress? ip);
        if (isLiteral && (ip!.Equals(IPAddress.Any) || ip.Equals(IPAddress.IPv6Any)))
            return $"the address of '{name}' is {parsed} and must be one at which the others can reach it";

        listing = new Listing(name, (parsed with { Host = ip?.ToString() ?? parsed.Host.ToLowerInvariant() }).ToString());
        return null;
    }
}
