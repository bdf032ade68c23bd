using HarakaMQ.Client;
using Microsoft.Data.Sqlite;

namespace Fleet;

internal sealed class Database(string path) : IDisposable
{
    private readonly SqliteConnection _connection = Open(path);

    public static long CountReadings(string path)
    {
        using SqliteConnection connection = Open(path);
        using var count = new SqliteCommand("SELECT count(*) FROM readings", connection);
        return (long)count.ExecuteScalar()!;
    }

    /// <summary>A replica may die between its insert and its ack. The message then comes again, with the same id.</summary>
    public async Task InsertAsync(Message message, Reading reading, CancellationToken cancellationToken)
    {
        await using var insert = new SqliteCommand(
            "INSERT INTO readings VALUES ($id, $truck, $time, $kilometres, $litres) ON CONFLICT (id) DO NOTHING", _connection);
        insert.Parameters.AddWithValue("$id", message.Id);
        insert.Parameters.AddWithValue("$truck", message.Publisher);
        insert.Parameters.AddWithValue("$time", message.Timestamp);
        insert.Parameters.AddWithValue("$kilometres", reading.Kilometres);
        insert.Parameters.AddWithValue("$litres", reading.Litres);
        await insert.ExecuteNonQueryAsync(cancellationToken);
    }

    public void Dispose() => _connection.Dispose();

    private static SqliteConnection Open(string path)
    {
        var connection = new SqliteConnection(new SqliteConnectionStringBuilder { DataSource = path, Pooling = false }.ToString());
        connection.Open();
        using var create = new SqliteCommand(
            """
            PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS readings (id TEXT UNIQUE, truck TEXT, time TEXT, kilometres REAL, litres REAL);
            """,
            connection);
        create.ExecuteNonQuery();
        return connection;
    }
}
