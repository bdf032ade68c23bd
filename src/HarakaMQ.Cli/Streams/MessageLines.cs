using System.Buffers;
using System.Globalization;
using System.Text;
using System.Text.Encodings.Web;
using System.Text.Json;
using System.Text.Unicode;
using HarakaMQ.Client;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli.Streams;

/// <summary>The forms in which <c>sub</c> prints a message.</summary>
internal static class MessageLines
{
    // The default would write each quote and accent of a body as a number. Control characters are escaped all the same.
    private static readonly JsonWriterOptions Readable = new() { Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping };

    public static ReadOnlyMemory<byte> Body(Message message) => message.Body;

    public static ReadOnlyMemory<byte> WithTopic(Message message) =>
        (byte[])[.. Encoding.UTF8.GetBytes($"{new Printable(message.Topic)} "), .. message.Body.Span];

    public static ReadOnlyMemory<byte> Json(Message message)
    {
        var line = new ArrayBufferWriter<byte>();
        using var json = new Utf8JsonWriter(line, Readable);
        json.WriteStartObject();
        json.WriteString("topic", message.Topic);
        if (Utf8.IsValid(message.Body.Span))
            json.WriteString("body", message.Body.Span);
        else
            json.WriteBase64String("bodyBase64", message.Body.Span);

        // A broker of release 1 tells none of these.
        bool isKnown = message.Origin.IsKnown;
        json.WriteString("id", isKnown ? message.Id : null);
        json.WriteString("publisher", isKnown ? message.Publisher : null);
        json.WriteString("time", isKnown ? message.Timestamp.ToString("yyyy-MM-dd'T'HH:mm:ss.fff'Z'", CultureInfo.InvariantCulture) : null);
        json.WritePropertyName("headers");
        Write(json, message.Headers);
        json.WriteString("contentType", message.ContentType);
        json.WriteBoolean("redelivered", message.Redelivered);
        json.WriteBoolean("retained", message.Retained);
        json.WriteEndObject();
        json.Flush();
        return line.WrittenMemory;
    }

    private static void Write(Utf8JsonWriter json, object? value)
    {
        switch (value)
        {
            case null:
                json.WriteNullValue();
                break;
            case bool flag:
                json.WriteBooleanValue(flag);
                break;
            case byte[] bytes:
                json.WriteBase64StringValue(bytes);
                break;
            case AmqpTimestamp time:
                json.WriteNumberValue(time.UnixTime);
                break;
            case IDictionary<string, object?> table:
                json.WriteStartObject();
                foreach ((string key, object? item) in table)
                {
                    json.WritePropertyName(key);
                    Write(json, item);
                }

                json.WriteEndObject();
                break;
            case List<object?> list:
                json.WriteStartArray();
                list.ForEach(item => Write(json, item));
                json.WriteEndArray();
                break;
            case IFormattable number and IConvertible when double.IsFinite(Convert.ToDouble(number, null)):
                json.WriteRawValue(number.ToString(null, CultureInfo.InvariantCulture));
                break;
            default:
                json.WriteStringValue(Convert.ToString(value, CultureInfo.InvariantCulture));
                break;
        }
    }
}
