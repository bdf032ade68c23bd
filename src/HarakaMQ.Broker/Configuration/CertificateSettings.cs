namespace HarakaMQ.Broker;

/// <summary>A TLS certificate and its private key, as PEM files.</summary>
public sealed class CertificateSettings
{
    /// <summary>The certificate, followed by those that signed it, as in <c>fullchain.pem</c>.</summary>
    public string File { get; set; } = "";

    /// <summary>The private key, without a password. The default is to look for it in <see cref="File"/>.</summary>
    public string? KeyFile { get; set; }
}
