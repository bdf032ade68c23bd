using System.Globalization;

namespace HarakaMQ.Protocol.Access;

/// <summary>An access key's id as people see it. The id tells keys of one name apart, and is no secret. Zero stands for no key.</summary>
internal static class KeyIds
{
    private const int Digits = 2 * sizeof(ulong);

    public static string Show(ulong id) => id.ToString("x16", CultureInfo.InvariantCulture);

    public static bool TryParse(string text, out ulong id) =>
        ulong.TryParse(text, NumberStyles.HexNumber, CultureInfo.InvariantCulture, out id) && text.Trim().Length == Digits && id != 0;

    /// <summary>Whether it is an id, or one with a slip of the hand. A container's name and a phone's IMEI are neither.</summary>
    public static bool Resembles(string text) => TryParse(text, out _)
        || (text.Count(char.IsAsciiHexDigit) is > Digits - 4 and < Digits + 4 and var digits && text.Trim().Length - digits <= 2
            && text.Any(char.IsAsciiLetter));
}
