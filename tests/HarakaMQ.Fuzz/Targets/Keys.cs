using System.Buffers.Text;
using System.Text;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>Access keys, the tickets and rights in them, and files of secrets.</summary>
internal static class Keys
{
    public static Target[] Targets =>
    [
        new("access-key", ReadKey,
            () => [Encoding.UTF8.GetBytes(Key.Reveal() + "\r\n"), [.. Key.Credential.Ticket, .. Key.Credential.Psk]]),
        new("rights", input => Target.RoundTrips(input, RewriteRights), () => [Rights.ToBytes()]),
        new("secret-file", ReadSecrets, () => [Encoding.UTF8.GetBytes(new Keyring([Secret, Secret]).Reveal())]),
    ];

    private static Secret Secret => Secret.Create(() => 1);

    private static Rights Rights => new(true, [Rule.Parse(Right.Publish, "a.*.b.#"), Rule.Parse(Right.Subscribe, "queue:q")]);

    private static AccessKey Key => Secret.Issue("device", Rights.ToBytes(), new SeededRandom(1).NextId);

    // As text, and as the content of a key whose checksum is right.
    private static bool ReadKey(byte[] input) => Opens(Encoding.UTF8.GetString(input))
        | Opens($"{AccessKey.Prefix}a:{Base64Url.EncodeToString(Counterpart.Sealed([(byte)'a', .. input]).AsSpan(1))}");

    private static bool Opens(string text)
    {
        AccessKey key;
        try
        {
            key = AccessKey.Parse(text);
        }
        catch (ArgumentException error) when (error.Message.StartsWith("The access key is", StringComparison.Ordinal))
        {
            return false;
        }

        bool opens = Secret.TryOpen(key.Credential.Ticket) is { Holder.Name: not null };
        Target.Require(!opens || key.Credential.Ticket.SequenceEqual(Key.Credential.Ticket), "A ticket that was never issued is valid.");
        return opens;
    }

    private static byte[]? RewriteRights(byte[] bytes)
    {
        Rights rights;
        try
        {
            rights = Rights.Read(bytes);
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return null;
        }

        foreach (Rule rule in rights.Rules)
            rights.Allow(rule.Right, rule.Resource, "a.x.b.c");
        return rights.ToBytes();
    }

    private static bool ReadSecrets(byte[] input)
    {
        try
        {
            return Keyring.Parse(Encoding.UTF8.GetString(input)).Secrets.Length > 0;
        }
        catch (Exception error) when (error is NotSupportedException
            || (error is FormatException && error.Message.Contains("secret", StringComparison.Ordinal)))
        {
            return false;
        }
    }
}
