using System.Diagnostics.CodeAnalysis;

namespace HarakaMQ.Fuzz.Harness;

/// <summary>A parser to try inputs on.</summary>
/// <param name="Name">As the script takes it.</param>
/// <param name="Accepts">Parses, and says whether the input was taken. It catches the documented refusal and nothing else.</param>
/// <param name="Samples">Inputs that it accepts, to mutate.</param>
internal sealed record Target(string Name, Func<byte[], bool> Accepts, Func<IEnumerable<byte[]>> Samples)
{
    /// <summary>What any input may allocate: the target's own setting up, an exception, and buffers of a fixed size.</summary>
    public int FixedBytes { get; init; } = 64 * 1024;

    /// <summary>What each byte of input may add. One byte of MessagePack can be an empty table, which is an object.</summary>
    public int BytesPerByte { get; init; } = 128;

    public static void Require([DoesNotReturnIf(false)] bool holds, string otherwise)
    {
        if (!holds)
            throw new InvalidOperationException(otherwise);
    }

    /// <summary>For what reads files, and so refuses with an <see cref="IOException"/>.</summary>
    public static bool Tolerates(Action read)
    {
        try
        {
            read();
            return true;
        }
        catch (IOException error) when (error is not EndOfStreamException)
        {
            return false;
        }
    }

    /// <summary>Whether <paramref name="rewrite"/> takes the bytes. What it then writes must read back as the same.</summary>
    public static bool RoundTrips(byte[] bytes, Func<byte[], byte[]?> rewrite)
    {
        if (rewrite(bytes) is not { } written)
            return false;
        Require(rewrite(written)?.SequenceEqual(written) == true, "What was read and written again reads as something else.");
        return true;
    }

    /// <summary>Throws if the parser fails in any way but its refusal, or allocates more than the input's size explains.</summary>
    public void Check(byte[] input)
    {
        // A path that is taken for the first time also pays for static fields and for loading.
        long allowed = FixedBytes + ((long)BytesPerByte * input.Length);
        if (Allocated(input) > allowed && Allocated(input) is var bytes)
            Require(bytes <= allowed, $"{input.Length} bytes of input made it allocate {bytes}.");
    }

    private long Allocated(byte[] input)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        Accepts(input);
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }
}
