namespace HarakaMQ.Broker.Management;

/// <summary>
/// Orders names as people do: letter case aside, and truck-9 before truck-10. The framework's numeric ordering needs ICU, which the
/// command runs without.
/// </summary>
internal static class NaturalOrder
{
    public static int Compare(string left, string right)
    {
        ReadOnlySpan<char> restOfLeft = left, restOfRight = right;
        while (!restOfLeft.IsEmpty && !restOfRight.IsEmpty)
        {
            int order;
            if (char.IsAsciiDigit(restOfLeft[0]) && char.IsAsciiDigit(restOfRight[0]))
            {
                ReadOnlySpan<char> leftNumber = TakeNumber(ref restOfLeft), rightNumber = TakeNumber(ref restOfRight);
                order = leftNumber.Length != rightNumber.Length
                    ? leftNumber.Length - rightNumber.Length
                    : leftNumber.SequenceCompareTo(rightNumber);
            }
            else
            {
                order = char.ToLowerInvariant(restOfLeft[0]) - char.ToLowerInvariant(restOfRight[0]);
                restOfLeft = restOfLeft[1..];
                restOfRight = restOfRight[1..];
            }

            if (order != 0)
                return order;
        }

        return restOfLeft.Length != restOfRight.Length ? restOfLeft.Length - restOfRight.Length : string.CompareOrdinal(left, right);
    }

    private static ReadOnlySpan<char> TakeNumber(scoped ref ReadOnlySpan<char> text)
    {
        int end = text.IndexOfAnyExceptInRange('0', '9') is >= 0 and var other ? other : text.Length;
        ReadOnlySpan<char> digits = text[..end].TrimStart('0');
        text = text[end..];
        return digits;
    }
}
