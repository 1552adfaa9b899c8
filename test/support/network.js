// A company's network, on loopback: a CA, a TLS server in front of the scripted model, and a proxy.
import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:http"
import { connect } from "node:net"
import { join } from "node:path"
import { createServer as createTlsServer } from "node:tls"

/** A name that passes for public. Only the proxy below knows where it is. */
export const publicName = "models.example.test"

/** A new CA in `directory`, and a certificate from it that serves for a server and for a client. */
export const makeCertificates = (directory, name) => {
  const make = (file, ...more) => {
    const [keyFile, certFile] = ["key", "pem"].map((ending) => join(directory, `${file}.${ending}`))
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2".split(" ")
    const args = [...request, "-subj", `/CN=made-up ${file}`, "-keyout", keyFile, "-out", certFile, ...more]
    execFileSync("openssl", args, { stdio: "pipe" })
    return { keyFile, certFile, key: readFileSync(keyFile, "utf8"), cert: readFileSync(certFile, "utf8") }
  }
  const ca = make(`${name}-ca`)
  const names = `subjectAltName=DNS:${publicName},DNS:localhost,IP:127.0.0.1`
  const { key, cert } = make(name, "-CA", ca.certFile, "-CAkey", ca.keyFile, "-addext", names)
  return { ca: ca.cert, caFile: ca.certFile, key, cert }
}

export const listen = async (server) => {
  const sockets = new Set()
  server.on("connection", (socket) => sockets.add(socket))
  await once(server.listen(0, "127.0.0.1"), "listening")
  const close = () => {
    server.close()
    for (const socket of sockets) socket.destroy()
  }
  return { port: server.address().port, close, connections: () => sockets.size }
}

export const joinTo = (port, socket) => {
  const onward = connect(port, "127.0.0.1")
  for (const [from, to] of [
    [socket, onward],
    [onward, socket],
  ])
    from.on("error", () => to.destroy()).pipe(to)
}

/** HTTPS for the plain server at `url`. With `mutual`, it takes only clients that have a certificate from its CA. */
export const startTlsFront = (url, { ca, key, cert }, { mutual = false } = {}) =>
  listen(createTlsServer({ ca, key, cert, requestCert: mutual }, (socket) => joinTo(Number(new URL(url).port), socket)))

/** Tunnels to the loopback `ports`, under any name, and to nothing else. `asked` has all that it was asked for. */
export const startProxy = async (ports, login) => {
  const asked = []
  const server = createServer(({ url }, response) => {
    asked.push(url)
    response.writeHead(403).end()
  }).on("connect", ({ url, headers }, socket) => {
    asked.push(url)
    if (login && headers["proxy-authorization"] !== `Basic ${btoa(login)}`)
      return void socket.on("error", () => undefined).end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
    const port = Number(url.split(":").at(-1))
    if (!ports.includes(port)) return void socket.on("error", () => undefined).end("HTTP/1.1 403 Forbidden\r\n\r\n")
    socket.write("HTTP/1.1 200 Connection Established\r\n\r\n")
    joinTo(port, socket)
  })
  const { port, close } = await listen(server)
  return { url: `http://127.0.0.1:${port}`, asked, close }
}
