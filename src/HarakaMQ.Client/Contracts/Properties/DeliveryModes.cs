namespace HarakaMQ.Client;

/// <summary>
/// A message's delivery mode. It is passed on and changes nothing: every message is stored. A struct, so that it takes both
/// the names of RabbitMQ.Client 7 and the numbers of 6.
/// </summary>
public readonly record struct DeliveryModes
{
    /// <summary>1</summary>
    public static readonly DeliveryModes Transient = 1;

    /// <summary>2</summary>
    public static readonly DeliveryModes Persistent = 2;

    private readonly byte _value;

    private DeliveryModes(byte value) => _value = value;

    /// <summary>The mode with this number.</summary>
    public static implicit operator DeliveryModes(byte value) => new(value);

    /// <summary>The mode's number.</summary>
    public static implicit operator byte(DeliveryModes mode) => mode._value;

    /// <summary>The mode's name, or its number if it has none.</summary>
    public override string ToString() => _value switch { 1 => nameof(Transient), 2 => nameof(Persistent), _ => $"{_value}" };
}
