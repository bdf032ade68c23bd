namespace HarakaMQ.Engine.Model.State;

/// <summary>What keeps messages on the disk, and is given a share of it: a queue, or the retained values.</summary>
internal interface IDiskUser
{
    string Name { get; }

    long Messages { get; }

    /// <summary>Whether it is at a limit that its owner set.</summary>
    bool IsAtLimit => false;

    /// <inheritdoc cref="Backlog.Bytes"/>
    long Bytes { get; }
}
