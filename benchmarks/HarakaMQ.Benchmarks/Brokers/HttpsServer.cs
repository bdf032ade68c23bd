using System.Net;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>No broker at all: each message is an HTTP/1.1 POST over TLS to Kestrel, which has one small certificate and no chain.</summary>
internal sealed class HttpsServer : IBroker, ITopic
{
    private const int Port = 8443;

    private readonly X509Certificate2 _certificate = new CertificateRequest(
        "CN=bench", ECDsa.Create(ECCurve.NamedCurves.nistP256), HashAlgorithmName.SHA256)
        .CreateSelfSigned(DateTimeOffset.UtcNow.AddDays(-1), DateTimeOffset.UtcNow.AddDays(1));

    private Receiver? _receive;

    public string Version => $"on .NET {Environment.Version}";

    public static async Task<IBroker> StartAsync()
    {
        var server = new HttpsServer();
        WebApplicationBuilder builder = WebApplication.CreateEmptyBuilder(new WebApplicationOptions());
        builder.WebHost.UseKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, Port, listen => listen.UseHttps(server._certificate)));
        WebApplication application = builder.Build();
        application.Run(server.ReceiveAsync);
        await application.StartAsync();
        return server;
    }

    public Task<ITopic> CreateTopicAsync(string name, Shape shape) => Task.FromResult<ITopic>(this);

    public Task<IPublisher> OpenPublisherAsync(string host, int index)
    {
        var handler = new SocketsHttpHandler { UseProxy = false };
        handler.SslOptions.RemoteCertificateValidationCallback = (_, shown, _, _) => _certificate.Equals(shown);
        return Task.FromResult<IPublisher>(new Publisher(new HttpClient(handler), new Uri($"https://{host}:{Port}/readings")));
    }

    public Task<IAsyncDisposable> SubscribeAsync(string host, int index, Receiver receive)
    {
        _receive = receive;
        return Task.FromResult<IAsyncDisposable>(this);
    }

    public ValueTask DisposeAsync() => default;

    private async Task ReceiveAsync(HttpContext context)
    {
        using var body = new MemoryStream();
        await context.Request.Body.CopyToAsync(body);
        _receive!(body.ToArray());
        context.Response.StatusCode = StatusCodes.Status204NoContent;
    }

    private sealed class Publisher(HttpClient client, Uri address) : IPublisher
    {
        public async ValueTask PublishAsync(ReadOnlyMemory<byte> body)
        {
            using var content = new ReadOnlyMemoryContent(body);
            using HttpResponseMessage response = await client.PostAsync(address, content);
            response.EnsureSuccessStatusCode();
        }

        public Task WaitForConfirmsAsync() => Task.CompletedTask;

        public ValueTask DisposeAsync()
        {
            client.Dispose();
            return default;
        }
    }
}
