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

    /// <summary>For a session's packets. A forgery costs an exception, but only someone who knows the session id can cause one.</summary>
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

    /// <summary>
    /// For tickets and handshake messages, which anyone can forge: twice the work of <see cref="TryDecrypt"/>, but no exception.
    /// <paramref name="room"/> must not overlap <paramref name="block"/>.
    /// </summary>
    public bool TryDecryptWithoutThrowing(
        ulong n, ReadOnlySpan<byte> ad, ReadOnlySpan<byte> block, Span<byte> room, out ReadOnlySpan<byte> plaintext)
    {
        plaintext = default;
        if (block.Length < TagBytes)
            return false;

        // AesGcm.Decrypt reports a bad tag only by throwing. GCM is a counter mode, so encrypting the ciphertext gives the plaintext,
        // and encrypting that gives the right tag. Neither tag may leave this method: two under one nonce would allow forgery.
        room = room[..(block.Length - TagBytes)];
        Span<byte> nonce = Nonce(n, stackalloc byte[NonceBytes]);
        Span<byte> tag = stackalloc byte[TagBytes];
        _aes.Encrypt(nonce, block[..^TagBytes], room, tag);
        _aes.Encrypt(nonce, room, stackalloc byte[room.Length], tag, ad);
        bool isAuthentic = CryptographicOperations.FixedTimeEquals(tag, block[^TagBytes..]);
        CryptographicOperations.ZeroMemory(tag);
        if (isAuthentic)
            plaintext = room;
        else
            CryptographicOperations.ZeroMemory(room);
        return isAuthentic;
    }

    public void Dispose() => _aes.Dispose();

    private static Span<byte> Nonce(ulong n, Span<byte> nonce)
    {
        BinaryPrimitives.WriteUInt64BigEndian(nonce[4..], n);
        return nonce;
    }
}
