using System.Net;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;
using HarakaMQ.Broker;

namespace HarakaMQ.Tests.Rigs;

/// <summary>Self-signed certificates for loopback.</summary>
internal static class Certificates
{
    public static CertificateSettings Write(TempFolder folder, string name = "first", string file = "tls")
    {
        using var key = ECDsa.Create(ECCurve.NamedCurves.nistP256);
        var request = new CertificateRequest($"CN={name}", key, HashAlgorithmName.SHA256);
        var names = new SubjectAlternativeNameBuilder();
        names.AddIpAddress(IPAddress.Loopback);
        request.CertificateExtensions.Add(names.Build());
        using X509Certificate2 certificate = request.CreateSelfSigned(DateTimeOffset.UtcNow.AddDays(-1), DateTimeOffset.UtcNow.AddDays(1));
        File.WriteAllText(folder[$"{file}.crt"], certificate.ExportCertificatePem());
        File.WriteAllText(folder[$"{file}.key"], key.ExportPkcs8PrivateKeyPem());
        return new CertificateSettings { File = folder[$"{file}.crt"], KeyFile = folder[$"{file}.key"] };
    }
}
