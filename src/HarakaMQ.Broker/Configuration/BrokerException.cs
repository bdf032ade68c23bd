namespace HarakaMQ.Broker;

/// <summary>A broker could not start or could not go on. The message names the cause and the remedy.</summary>
public class BrokerException : Exception
{
    internal BrokerException(string message, Exception? cause = null)
        : base(message, cause)
    {
    }

    /// <summary>Whether the broker has only done as it was told, so that its stop is no failure.</summary>
    internal bool IsPlanned { get; init; }
}

/// <summary>A setting is unknown or has a bad value.</summary>
public sealed class BrokerSettingsException : BrokerException
{
    internal BrokerSettingsException(string message)
        : base(message)
    {
    }
}
