//! The nodes of a cluster.

use runbell_store::NodeStatus;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Caller, List, Result, Time};
use crate::access::Scope;
use crate::clock;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Node")]
pub struct NodeView {
    pub name: String,
    pub url: Option<String>,
    pub version: String,
    pub leader: bool,
    pub online: bool,
    /// It is the node that has answered.
    #[serde(rename = "self")]
    pub is_self: bool,
    /// As the leader's. Absent while nobody leads.
    pub same_configuration: Option<bool>,
    pub joined_at: Time,
    pub seen_at: Time,
}

impl Caller {
    /// A fingerprint is made from secrets too, so it is only compared, and never shown.
    pub async fn nodes(&self) -> Result<List<NodeView>> {
        self.need(Scope::Read)?;
        let nodes = self.read(|store| Ok(store.nodes()?)).await?;
        let leader = nodes.iter().find(|status| status.leads);
        let view = |status @ NodeStatus { node, .. }: &NodeStatus| NodeView {
            name: node.name.clone(),
            url: node.url.clone(),
            version: node.version.clone(),
            leader: status.leads,
            online: status.is_online(),
            is_self: node.name == self.live.node_name,
            same_configuration: leader.map(|leader| leader.node.configuration == node.configuration),
            joined_at: Time(status.started_at),
            seen_at: Time(clock::now() - status.silent_for),
        };
        Ok(nodes.iter().map(view).collect())
    }
}
