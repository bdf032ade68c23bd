using System.Globalization;
using System.Text;
using HarakaMQ.Client;

namespace HarakaMQ.Load;

/// <summary>A numbered message. Its topic, body and headers follow from its publisher and number, so any receiver can check them.</summary>
internal readonly record struct Reading(string Publisher, int Number)
{
    private const int Topics = 37;

    public string Topic => $"fleet.{Publisher}.sensor{Number % Topics}";

    public bool HasHeaders => Number % 3 != 0;

    // One in 500 is larger than a bundle, and most of the rest share one.
    private int PaddingBytes => Number % 500 == 50 ? 70_000 : Number * 31 % 600;

    private string Label => $"label {Number % 11}";

    /// <exception cref="InvalidDataException">The topic or the body is not what its publisher sent.</exception>
    public static Reading Parse(string topic, ReadOnlySpan<byte> body)
    {
        string[] words = Encoding.UTF8.GetString(body).Split(' ', 3);
        var reading = new Reading(words[0], int.Parse(words[1], CultureInfo.InvariantCulture));
        bool isIntact = topic == reading.Topic && body.SequenceEqual(reading.ToBody());
        return isIntact ? reading : throw new InvalidDataException($"{reading} came with another body, or under the topic '{topic}'.");
    }

    public byte[] ToBody()
    {
        int number = Number;
        return [.. Encoding.UTF8.GetBytes($"{this} "), .. Enumerable.Range(number, PaddingBytes).Select(it => (byte)(it * number))];
    }

    public BasicProperties ToProperties() => new()
    {
        MessageId = ToString(),
        Headers = new Dictionary<string, object?> { ["number"] = Number, ["label"] = Label },
    };

    /// <exception cref="InvalidDataException">The properties are not what its publisher sent.</exception>
    public void Check(IReadOnlyBasicProperties properties)
    {
        IDictionary<string, object?> headers = properties.Headers ?? new Dictionary<string, object?>();
        headers.TryGetValue("number", out object? number);
        headers.TryGetValue("label", out object? label);
        bool isIntact = HasHeaders
            ? properties.MessageId == ToString() && Number.Equals(number) && label is byte[] text && Encoding.UTF8.GetString(text) == Label
            : properties.MessageId is null && number is null && label is null;
        if (!isIntact)
            throw new InvalidDataException($"{this} came with other properties.");
    }

    public override string ToString() => $"{Publisher} {Number}";
}
