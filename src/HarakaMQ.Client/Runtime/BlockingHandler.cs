namespace HarakaMQ.Client.Runtime;

/// <summary>Adapts a blocking handler to an asynchronous event.</summary>
internal static class BlockingHandler
{
    public static Task Run(Action handler)
    {
        handler();
        return Task.CompletedTask;
    }
}
