using System.Buffers;
using System.Security.Cryptography;
using HarakaMQ.Primitives;
using MessagePack;

namespace HarakaMQ.Protocol.Access;

/// <summary>What brokers keep of someone who logs in with a password. To the rest of the engine, a user is an access key.</summary>
/// <param name="Id">Stands where a key's id does. Each password has a new one.</param>
/// <param name="Iterations">Of PBKDF2 with SHA-256.</param>
/// <param name="Salt">Random.</param>
/// <param name="Hash">Of the password.</param>
/// <param name="Rights">The bytes of its <see cref="Access.Rights"/>.</param>
internal sealed record User(ulong Id, int Iterations, byte[] Salt, byte[] Hash, byte[] Rights)
{
    /// <summary>For a password that a person chose. A random one cannot be guessed, and needs only one.</summary>
    public const int SlowIterations = 210_000;

    public const int MaxPasswordBytes = 1024;

    /// <summary>So that a request to add one fits a session's first message.</summary>
    public const int MaxRightsBytes = 768;

    private const int SaltBytes = 16;
    private const int HashBytes = 32;

    public static User Create(ReadOnlySpan<byte> password, int iterations, Rights rights, RandomSource random)
    {
        byte[] salt = random.NextBytes(SaltBytes);
        return new User(random(), iterations, salt, HashOf(password, salt, iterations), rights.ToBytes());
    }

    public static User Read(ReadOnlySpan<byte> bytes)
    {
        var reader = new MessagePackReader(bytes.ToArray());
        return Read(ref reader);
    }

    public static User Read(ref MessagePackReader reader)
    {
        if (reader.ReadArrayHeader() != 5)
            throw new MessagePackSerializationException("A user has fields that this version does not know.");

        var user = new User(reader.ReadUInt64(), reader.ReadInt32(), ReadBytes(ref reader), ReadBytes(ref reader), ReadBytes(ref reader));
        Access.Rights.Read(user.Rights);
        return user is { Id: not 0, Iterations: > 0 and <= 4 * SlowIterations, Salt.Length: SaltBytes, Hash.Length: HashBytes }
            ? user
            : throw new MessagePackSerializationException("A user's password hash is out of range.");
    }

    /// <summary>This may take a tenth of a second.</summary>
    public bool HasPassword(ReadOnlySpan<byte> password) =>
        CryptographicOperations.FixedTimeEquals(Hash, HashOf(password, Salt, Iterations));

    public void Write(ref MessagePackWriter writer)
    {
        writer.WriteArrayHeader(5);
        writer.Write(Id);
        writer.Write(Iterations);
        writer.Write(Salt);
        writer.Write(Hash);
        writer.Write(Rights);
    }

    public byte[] ToBytes()
    {
        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        Write(ref writer);
        writer.Flush();
        return [.. bytes.WrittenSpan];
    }

    private static byte[] ReadBytes(ref MessagePackReader reader) => reader.ReadBytes()?.ToArray() ?? [];

    private static byte[] HashOf(ReadOnlySpan<byte> password, byte[] salt, int iterations) =>
        Rfc2898DeriveBytes.Pbkdf2(password, salt, iterations, HashAlgorithmName.SHA256, HashBytes);
}
