using System.Globalization;
using System.Text;

namespace HarakaMQ.Protocol;

/// <summary>Text from elsewhere as it may go into a log or onto a terminal: it cannot end the line, reorder it or give commands.</summary>
internal readonly struct Printable(string text)
{
    public static implicit operator Printable(string text) => new(text);

    public override string ToString()
    {
        var shown = new StringBuilder(text.Length);
        foreach (Rune rune in text.EnumerateRunes())
        {
            if (Rune.IsControl(rune))
                shown.Append(CultureInfo.InvariantCulture, $"\\x{rune.Value:x2}");
            else if (BreaksOrTurnsTheLine(rune))
                shown.Append(CultureInfo.InvariantCulture, $"\\u{rune.Value:x4}");
            else
                shown.Append(rune);
        }

        return shown.ToString();
    }

    // Unicode's line and paragraph separators, and its embeddings, overrides and isolates of the direction of writing.
    private static bool BreaksOrTurnsTheLine(Rune rune) => rune.Value is (>= 0x2028 and <= 0x202E) or (>= 0x2066 and <= 0x2069);
}
