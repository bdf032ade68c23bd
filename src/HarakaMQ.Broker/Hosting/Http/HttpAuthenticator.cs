using System.Net;
using System.Security.Cryptography;
using HarakaMQ.Broker.Management;
using HarakaMQ.Broker.Management.Admin;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker.Hosting.Http;

/// <summary>A request that is answered with an error. The message names the cause and the remedy.</summary>
internal sealed class HttpRefusal(HttpStatusCode status, string message) : Exception(message)
{
    public HttpStatusCode Status => status;
}

/// <summary>Decides who may see what over HTTP.</summary>
internal sealed class HttpAuthenticator(StateReader reader, Keyring? keyring, bool isLoopback)
{
    private const string Bearer = "Bearer ";

    /// <summary>
    /// A web page can point a name of its own at 127.0.0.1, and then read what needs no key. On other addresses all data needs one, and
    /// the broker cannot know by which names it is called.
    /// </summary>
    public void CheckHost(string host)
    {
        if (isLoopback && !host.Equals("localhost", StringComparison.OrdinalIgnoreCase)
            && !(IPAddress.TryParse(host, out IPAddress? address) && IPAddress.IsLoopback(address)))
        {
            throw new HttpRefusal(
                HttpStatusCode.Forbidden, "The Host header does not name this machine's loopback. Call it as localhost or 127.0.0.1.");
        }
    }

    /// <summary>Returns the admin who calls, or null for a caller that needs no key and shows none.</summary>
    public Identity? Admit(string authorization, string address)
    {
        if (keyring is null || (isLoopback && authorization == ""))
            return null;
        if (!authorization.StartsWith(Bearer, StringComparison.OrdinalIgnoreCase))
        {
            throw new HttpRefusal(
                HttpStatusCode.Unauthorized, "This needs an access key that was issued with --admin, as 'Authorization: Bearer KEY'.");
        }

        try
        {
            return Check(Parse(authorization[Bearer.Length..]));
        }
        catch (HttpRefusal refusal)
        {
            reader.Look((view, _) =>
            {
                view.Engine.Incidents.Note(IncidentKind.KeyRejected, address, $"over HTTP. {refusal.Message.TrimEnd('.')}");
                return true;
            });
            throw;
        }
    }

    private static Credential Parse(string key)
    {
        try
        {
            return AccessKey.Parse(key).Credential;
        }
        catch (ArgumentException error)
        {
            throw new HttpRefusal(HttpStatusCode.Unauthorized, error.Message);
        }
    }

    // Anyone on the path of a UDP session sees its ticket. Only the pre-shared key shows that the caller holds the access key.
    private Identity Check(Credential shown)
    {
        if (keyring!.TryOpen(shown.Ticket) is not ({ Name: { } name } holder, var psk)
            || !CryptographicOperations.FixedTimeEquals(psk, shown.Psk))
        {
            throw new HttpRefusal(HttpStatusCode.Unauthorized, "The access key is not from this broker's secret. Issue one from that.");
        }

        return reader.Look((view, _) => AdminAccess.Check(view.State, holder) is not { } refusal ? holder : throw new HttpRefusal(
            view.State.Revoked.Covers(name, holder.KeyId) ? HttpStatusCode.Unauthorized : HttpStatusCode.Forbidden, refusal));
    }
}
