using System.Buffers.Binary;
using System.Security.Cryptography;

namespace HarakaMQ.UdpTransport.Security;

/// <summary>Noise's AESGCM cipher functions under one key (section 12.4 of the specification). Text may be changed in place.</summary>
internal sealed class NoiseCipher(ReadOnlySpan<byte> key) : IDisposable
{
    public const int TagBytes = 16;
    private const int NonceBytes = 12;

    private readonly AesGcm _aes = new(key, TagBytes);

    /// <summary>Encrypts all of <paramref name="block"/> but its last <see cref="TagBytes"/>, which take the tag.</summary>
    public void Encrypt(ulong n, ReadOnlySpan<byte> ad, Span<byte> block) =>
        _aes.Encrypt(Nonce(n, stackalloc byte[NonceBytes]), block[..^TagBytes], block[..^TagBytes], block[^TagBytes..], ad);

    public bool TryDecrypt(ulong n, ReadOnlySpan<byte> ad, ReadOnlySpan<byte> block, Span<byte> room, out ReadOnlySpan<byte> plaintext)
    {
        plaintext = default;
        if (block.Length < TagBytes)
            return false;

        try
        {
            room = room[..(block.Length - TagBytes)];
            _aes.Decrypt(Nonce(n, stackalloc byte[NonceBytes]), block[..^TagBytes], block[^TagBytes..], room, ad);
            plaintext = room;
            return true;
        }
        catch (AuthenticationTagMismatchException)
        {
            return false;
        }
    }

    public void Dispose() => _aes.Dispose();

    private static Span<byte> Nonce(ulong n, Span<byte> nonce)
    {
        BinaryPrimitives.WriteUInt64BigEndian(nonce[4..], n);
        return nonce;
    }
}
