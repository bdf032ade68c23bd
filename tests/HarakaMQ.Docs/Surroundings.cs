namespace HarakaMQ.Docs;

/// <summary>What a block may use without declaring it. It may also declare any of these names anew.</summary>
internal abstract class Surroundings
{
    protected readonly string[] args = [];
    protected readonly ConnectionFactory factory = null!;
    protected readonly IConnection connection = null!;
    protected readonly IChannel channel = null!;
    protected readonly WebApplicationBuilder builder = null!;
    protected readonly IServiceCollection services = null!;
    protected readonly ILoggerFactory loggerFactory = null!;
}
