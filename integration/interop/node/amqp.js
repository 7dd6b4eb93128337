// rhea's connections and links, with calls that wait for the broker's answer.
import { once } from 'node:events';
import rhea from 'rhea';
import WebSocket from 'ws';
import { address, collect, name } from './broker.js';

const [host, port] = address('AMQP').split(':');

export const transports = {
  TCP: { host, port },
  WebSocket: { connection_details: rhea.websocket_connect(WebSocket)(`ws://${address('AMQP_WS')}`, ['amqp']) },
};

// The connection ends with the test t.
export async function connect(t, options) {
  const connection = rhea.create_container({ id: name() }).connect({ reconnect: false, ...options });
  connection.on('disconnected', () => {});
  await once(connection, 'connection_open');
  t.after(() => connection.close());
  return connection;
}

// Adds take(), for the context of the next message. Nothing is accepted by itself.
export async function openReceiver(connection, source, options) {
  const receiver = connection.open_receiver({ source, autoaccept: false, ...options });
  const next = collect(receiver, 'message');
  receiver.take = async () => (await next())[0];
  await once(receiver, 'receiver_open');
  return receiver;
}

export async function openSender(connection, target, options) {
  const sender = connection.open_sender({ target, ...options });
  await once(sender, 'sendable');
  return sender;
}

// Sends a message, and returns its delivery once the broker has settled it.
export async function send(sender, ...message) {
  sender.send(...message);
  const [{ delivery }] = await once(sender, 'settled');
  return delivery;
}

export async function close(link) {
  link.close();
  await once(link, link.is_receiver() ? 'receiver_close' : 'sender_close');
}
