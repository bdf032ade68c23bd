using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>This broker's end of a link to its hub, or to one of its sites.</summary>
/// <param name="client">The client that it is to the engine.</param>
/// <param name="self">This broker's id, which all of its links share.</param>
/// <param name="secret">What its reply addresses are signed with.</param>
internal sealed class LinkState(ClientRecord client, ulong self, string secret) : ILinkView
{
    public const string BacklogName = "backlog";

    public ClientRecord Client => client;

    public ulong Self => self;

    public string Secret => secret;

    /// <summary>The other broker's id. Zero until that has answered.</summary>
    public ulong Peer { get; set; }

    /// <summary>The filters of what the other broker sends.</summary>
    public string[] Takes { get; set; } = [];

    /// <summary>It moves in the same record as the messages that it counts, so no crash can repeat or skip one.</summary>
    public LinkMark Mark { get; set; }

    /// <summary>Null from when an operator deletes it until the link is next opened.</summary>
    public SmartQueue? Backlog => client.Subscriptions.GetValueOrDefault(BacklogName);

    IClientView ILinkView.Client => client;

    IQueueView? ILinkView.Backlog => Backlog;

    public bool Awaits(LinkMark mark) =>
        Backlog is { } backlog && backlog.Id == mark.Queue
        && backlog.Deliveries.TryFind(mark.Offset - 1, out Delivery last) && last.Offset < mark.Offset;

    public string? AddressRepliesTo(string queue) => Backlog is { } backlog ? ReplyAddress.Make(backlog.Id, secret, queue) : null;
}
