# An MCP server that lists its tools on two pages, and hangs in any tool that is not named below. It writes its process id to $1.
echo $$ >"$1"
while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    tool='"inputSchema":{"type":"object"}'
    case "$line" in
        *'"initialize"'*) body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
        *'"cursor"'*) body='"result":{"tools":[{"name":"second",'$tool'}]}' ;;
        *'tools/list'*) body='"result":{"tools":[{"name":"first",'$tool'}],"nextCursor":"2"}' ;;
        *'"fail"'*) body='"result":{"isError":true,"content":[{"type":"text","text":"no luck'$CARGO_PKG_NAME'."}]}' ;;
        *'"data"'*) body='"result":{"content":[],"structuredContent":{"n":1}}' ;;
        *'"summary"'*) body='"result":{"content":[{"type":"text","text":"One."}],"structuredContent":{"n":1}}' ;;
        *'"mirror"'*) body='"result":{"content":[{"type":"text","text":"{\"n\": 1}"}],"structuredContent":{"n":1}}' ;;
        *'tools/call'*) exec sleep 600 ;;
        *) body='"error":{"code":-32601,"message":"no such method"}' ;;
    esac
    [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id"','"$body"'}'
done
