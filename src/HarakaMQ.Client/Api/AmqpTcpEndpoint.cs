namespace HarakaMQ.Client;

/// <summary>A broker's address, under RabbitMQ's name for one.</summary>
/// <param name="HostName">Its name or IP address.</param>
/// <param name="Port">Its UDP port, or <see cref="UseDefaultPort"/>.</param>
public sealed record AmqpTcpEndpoint(string HostName = "localhost", int Port = AmqpTcpEndpoint.UseDefaultPort)
{
    /// <summary>Stands for 11100.</summary>
    public const int UseDefaultPort = -1;

    /// <summary>The address as <c>HOST:PORT</c>.</summary>
    public override string ToString() =>
        new Primitives.HostAndPort(HostName, Port == UseDefaultPort ? Protocol.Limits.DefaultPort : Port).ToString();
}
